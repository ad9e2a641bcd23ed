// The captions, the ways to take them away, and how far the work has come.

import { $, clocks, element } from "./dom.js";
import { addError, clearErrors } from "./errors.js";
import { playButton } from "./player.js";

const saveLinks = document.querySelectorAll("a[data-suffix]");

// `share` is how much of the work is done. Without it, the bar only shows that work goes on.
export function showStatus(text, { busy = false, share } = {}) {
  $("#status").textContent = text;
  $("#captions").ariaBusy = String(busy);
  $("progress").hidden = !busy;
  if (Number.isFinite(share)) $("progress").value = share;
  else $("progress").removeAttribute("value");
}

// While captions are redone their room is kept, so that the controls under them stay where they are.
export function keepRoom() {
  const section = $("#captions").parentElement;
  section.style.minHeight = `${section.offsetHeight}px`;
}

export function releaseRoom() {
  $("#captions").parentElement.style.minHeight = "";
}

export function clearResults() {
  $("#captions").replaceChildren();
  $("#exports").hidden = true;
  for (const link of saveLinks) {
    URL.revokeObjectURL(link.href);
    link.hidden = true;
  }
}

async function copy(text, button, label) {
  clearErrors("copying");
  try {
    await navigator.clipboard.writeText(text);
  } catch (error) {
    addError("copying", `The browser refused to copy: ${error.message}`);
    return;
  }
  button.textContent = "Copied";
  setTimeout(() => {
    button.textContent = label;
  }, 1500);
}

function listedCaption(caption) {
  if (!caption) return element("li", { className: "hint" }, "The model left this one empty.");
  const button = element("button", { ariaLabel: `Copy: ${caption}` }, "Copy");
  button.onclick = () => copy(caption, button, "Copy");
  const row = element("div", { className: "row" }, element("span", {}, caption), button);
  return element("li", {}, row);
}

function confidenceLine(confidence, doubtful) {
  const text = `${Math.round(100 * confidence)}% sure that the first names the main sound.`;
  if (doubtful) return element("p", { className: "hint doubtful" }, `Doubtful: ${text}`);
  return element("p", { className: "hint" }, text);
}

export function addCaptions({ captions, times, confidence, doubtful }) {
  const list = $("#captions");
  if (times !== null) {
    const span = clocks(times).join("–");
    list.append(element("h3", {}, playButton(times, `Play ${span}`, `▶ ${span}`)));
  }
  if (confidence !== null) list.append(confidenceLine(confidence, doubtful));
  list.append(element("ol", {}, ...captions.map(listedCaption)));
}

function withoutSuffix(name) {
  const dot = name.lastIndexOf(".");
  return dot > 0 ? name.slice(0, dot) : name;
}

// `files` has each file's text under its suffix. They join those that are on offer already.
export function offerFiles(files, name) {
  for (const link of saveLinks) {
    const { suffix } = link.dataset;
    if (!(suffix in files)) continue;
    link.href = URL.createObjectURL(new Blob([files[suffix]]));
    link.download = `${withoutSuffix(name)}.${suffix}`;
    link.hidden = false;
  }
  if ("txt" in files) $("#copy").onclick = () => copy(files.txt, $("#copy"), "Copy all");
  $("#exports").hidden = false;
}
