// The subtitles' cues: as a timeline with a row for each sound, and as a list. Either one plays them.

import { $, clocks, element } from "./dom.js";
import { followPlayer, playButton } from "./player.js";

const LOWEST_BAR = 0.15; // As a share of a row's height, so that a doubtful cue can still be seen.

const rowsBySound = new Map();
let recordingSeconds = 0;

const percent = share => `${100 * share}%`;

export function clearCues() {
  rowsBySound.clear();
  recordingSeconds = 0;
  $("#rows").replaceChildren();
  $("#cues").replaceChildren();
  $("#rows").style.removeProperty("--played");
  for (const part of ["#heard", "#timeline", "#no-cues", "#to-cues"]) $(part).hidden = true;
}

function rowFor(text) {
  if (!rowsBySound.has(text)) {
    const row = element("div", { className: "bars" });
    rowsBySound.set(text, row);
    $("#rows").append(element("span", {}, text), row);
  }
  return rowsBySound.get(text);
}

function listedCue({ text, times, confidence }) {
  const span = clocks(times, 1).join("–");
  const sureness = confidence === null ? "" : `${Math.round(100 * confidence)}% sure`;
  return playButton(
    times,
    `Play ${span}, ${text} ${sureness}`.trim(),
    element("span", { className: "time" }, `▶ ${span}`),
    element("span", { className: "text" }, text),
    element("span", { className: "hint" }, sureness),
  );
}

// The bar is as tall as the row, so that it is easy to hit, and is filled as high as the model is sure.
function barFor({ text, times, confidence }) {
  const [start, end] = times;
  const bar = element("div", { className: "bar", title: `${clocks(times, 1).join("–")} ${text}` });
  bar.style.left = percent(start / recordingSeconds);
  bar.style.width = percent((end - start) / recordingSeconds);
  bar.style.setProperty("--filled", percent(Math.max(LOWEST_BAR, confidence ?? 1)));
  return bar;
}

export function addCue(cue, seconds) {
  if (!cue.text) return; // The subtitles leave it out too.
  recordingSeconds = seconds;
  const button = listedCue(cue);
  $("#cues").append(element("li", {}, button));
  const bar = barFor(cue);
  bar.onclick = () => button.click();
  rowFor(cue.text).append(bar);
  const ends = clocks([0, seconds]).map(time => element("span", {}, time));
  $("#axis").replaceChildren(...ends);
  $("#heard").hidden = false;
  $("#timeline").hidden = false;
  // Many windows push the cues far down the page.
  $("#to-cues").hidden = $("#captions").querySelectorAll("ol").length < 2;
}

export function finishCues() {
  $("#heard").hidden = false;
  $("#no-cues").hidden = rowsBySound.size > 0;
}

followPlayer(seconds => {
  if (recordingSeconds > 0) $("#rows").style.setProperty("--played", percent(seconds / recordingSeconds));
});

$("#cues").onkeydown = event => {
  const item = event.target.closest("li");
  const neighbours = { ArrowUp: item.previousElementSibling, ArrowDown: item.nextElementSibling };
  const next = neighbours[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button").focus();
};

$("#to-cues").onclick = () => {
  $("#heard").scrollIntoView();
  $("#cues button").focus({ preventScroll: true });
};
