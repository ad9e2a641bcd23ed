// The box of errors and notes. Each message belongs to a cause, and goes when that cause does.

import { $ } from "./dom.js";

// The causes are "captioning", "choosing" and "copying".
let messages = [];

function show() {
  $("#error").textContent = messages.map(message => message.text).join("\n");
}

export function addError(cause, text) {
  messages.push({ cause, text });
  show();
}

export function clearErrors(...causes) {
  messages = messages.filter(message => !causes.includes(message.cause));
  show();
}
