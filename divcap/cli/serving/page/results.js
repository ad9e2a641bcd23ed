// The captions, the ways to take them away, and how far the work has come.

import { $, clocks, element } from "./dom.js";

const links = [...document.querySelectorAll("a[data-suffix]")];

export function showStatus(text, { busy = false, share } = {}) {
  $("#status").textContent = text;
  $("#captions").ariaBusy = String(busy);
  $("progress").hidden = !busy;
  if (Number.isFinite(share)) $("progress").value = share;
  else $("progress").removeAttribute("value");
}

export function showError(text) {
  $("#error").textContent = text;
}

// While captions are redone their room is kept, so that the controls under them stay where they are.
export function keepRoom(keep) {
  const section = $("#captions").parentElement;
  section.style.minHeight = keep ? `${section.offsetHeight}px` : "";
}

export function clearResults() {
  $("#captions").replaceChildren();
  $("#exports").hidden = true;
  showError("");
}

async function copy(text, button) {
  const label = button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => { button.textContent = label; }, 1500);
  } catch (error) {
    showError(`The browser refused to copy: ${error.message}`);
  }
}

function item(caption) {
  if (!caption) return element("li", { className: "hint" }, "The model left this one empty.");
  const button = element("button", { ariaLabel: `Copy: ${caption}`, onclick: () => copy(caption, button) }, "Copy");
  return element("li", {}, element("div", { className: "row" }, element("span", {}, caption), button));
}

export function addCaptions({ captions, times, confidence, doubtful }, playFrom) {
  const list = $("#captions");
  if (times) {
    const span = clocks(times).join("–");
    const button = element("button", { ariaLabel: `Play ${span}`, onclick: () => playFrom(times[0]) }, `▶ ${span}`);
    list.append(element("h3", {}, button));
  }
  if (confidence !== null) {
    const text = `${doubtful ? "Doubtful: " : ""}${Math.round(100 * confidence)}% sure that the first names the main sound.`;
    list.append(element("p", { className: doubtful ? "hint doubtful" : "hint" }, text));
  }
  list.append(element("ol", {}, ...captions.map(item)));
}

export function offerFiles(files, name) {
  for (const link of links) {
    const { suffix } = link.dataset;
    URL.revokeObjectURL(link.href);
    link.hidden = !(suffix in files);
    link.href = URL.createObjectURL(new Blob([files[suffix] ?? ""]));
    link.download = `${name.replace(/(?<=.)\.[^.]*$/, "")}.${suffix}`;
  }
  $("#copy").onclick = () => copy(files.txt, $("#copy"));
  $("#exports").hidden = false;
}
