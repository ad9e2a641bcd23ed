// Calls to the server. Each throws an Error whose message is fit to show.

async function call(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw new Error("The server does not answer. Is divcap serve still running?");
  }
  if (response.status === 400) {
    const refusal = await response.json();
    throw new Error(refusal.error);
  }
  if (!response.ok) throw new Error("The server failed. Its terminal says why.");
  return response;
}

export async function describeModel() {
  const response = await call("model");
  return response.json();
}

// Gives the file's sound tracks, the one that divcap would choose, and whether the file itself may be played.
export async function upload(file, id, signal) {
  try {
    await file.slice(0, 1).arrayBuffer(); // A dropped folder looks like a file until it is read.
  } catch {
    throw new Error(`${file.name}: cannot be read. For a folder, use divcap caption.`);
  }
  const address = `uploads?id=${id}&name=${encodeURIComponent(file.name)}`;
  const response = await call(address, { method: "PUT", body: file, signal });
  return response.json();
}

export function removeUpload(id) {
  // A failure does not matter, because a server that has stopped has deleted the file already.
  fetch(`uploads/${id}`, { method: "DELETE", keepalive: true }).catch(() => {});
}

export function addressOfCopy(id, track) {
  return track === null ? `uploads/${id}/playable` : `uploads/${id}/playable/${track}`;
}

// The server sends a line of JSON for each answer. Aborting `signal` hangs up, which stops the model too.
export async function* answers(request, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await call("captions", { method: "POST", headers, body: JSON.stringify(request), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  while (true) {
    const { done, value } = await reader.read().catch(() => {
      throw new Error("The server stopped before it finished.");
    });
    if (done) return;
    const lines = (unfinishedLine + value).split("\n");
    unfinishedLine = lines.pop();
    for (const line of lines) {
      signal.throwIfAborted();
      yield JSON.parse(line);
    }
  }
}
