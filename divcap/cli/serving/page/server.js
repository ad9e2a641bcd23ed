// Calls to the server. Each throws an Error whose message is fit to show.

const SILENT = "The server does not answer. Is divcap serve still running?";

async function call(address, options) {
  const response = await fetch(address, options).catch(() => { throw new Error(SILENT); });
  if (response.status === 400) throw new Error((await response.json()).error);
  if (!response.ok) throw new Error("The server failed. Its terminal says why.");
  return response;
}

export const describeModel = async () => (await call("model")).json();

export async function upload(file, id, signal) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name}: cannot be read. For a folder, use divcap caption.`);
  });
  await call(`uploads?id=${id}&name=${encodeURIComponent(file.name)}`, { method: "PUT", body: file, signal });
}

// A server that has stopped has deleted it already.
export const removeUpload = id => fetch(`uploads/${id}`, { method: "DELETE", keepalive: true }).catch(() => {});

// Aborting `signal` closes the connection, which stops the model too.
export async function* answers(request, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await call("captions", { method: "POST", headers, body: JSON.stringify(request), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(() => {
      throw new Error("The server stopped before it finished.");
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      signal.throwIfAborted();
      yield JSON.parse(line);
    }
  }
}
