// Calls to the server. Each throws an Error whose message is fit to show.

const REFUSED = 400;
const EDITED_MEANWHILE = 409;

async function call(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Is divcap serve still running?");
  });
  if (response.status === REFUSED) throw new Error((await response.json()).error);
  if (!response.ok && response.status !== EDITED_MEANWHILE) {
    throw new Error("The server failed. Its terminal says why.");
  }
  return response;
}

// `question` holds `words`, `like` or neither.
export async function findFiles(question, count) {
  const parameters = new URLSearchParams(question);
  parameters.set("n", count);
  return (await call(`results?${parameters}`)).json();
}

// The answer has the `listed` files as they now are, and an `error` if someone else's edit came first.
export async function saveCorrection(name, caption, shown, listed) {
  const body = JSON.stringify({ file_name: name, caption, shown, listed });
  const headers = { "Content-Type": "application/json" };
  return (await call("correction", { method: "POST", headers, body })).json();
}

export function soundAddress(name) {
  return `sound?${new URLSearchParams({ name })}`;
}

// An audio element does not pass on the server's reason, so this asks again.
export async function whyUnplayable(name) {
  try {
    await call(soundAddress(name), { headers: { Range: "bytes=0-0" } });
    return "This browser cannot play the file.";
  } catch (error) {
    return error.message;
  }
}
