// Plays the chosen file, or the server's copy of its sound, whole or one stretch at a time.

import { $, element } from "./dom.js";

const audio = $("audio");
const note = $("#player-note");

// The stretch that was asked for: its start, its end and its button. Null while the user drives the player.
let stretch = null;
let stopTimer;

export const playerSeconds = () => audio.duration;
export const pausePlayer = () => audio.pause();

export function followPlayer(onTime) {
  audio.addEventListener("timeupdate", () => onTime(audio.currentTime));
}

function forgetStretch() {
  clearTimeout(stopTimer);
  if (stretch !== null) stretch.button.ariaPressed = "false";
  stretch = null;
}

// The player reports its time only four times a second, so a timer catches the end between two reports.
function stopAtEndOfStretch() {
  clearTimeout(stopTimer);
  if (stretch === null) return;
  const secondsLeft = (stretch.end - audio.currentTime) / audio.playbackRate;
  if (secondsLeft > 0) {
    stopTimer = setTimeout(stopAtEndOfStretch, Math.max(10, 1000 * secondsLeft));
  } else {
    audio.pause();
    forgetStretch();
  }
}

audio.addEventListener("timeupdate", stopAtEndOfStretch);
audio.addEventListener("pause", () => {
  // The event comes late, and another stretch may have started meanwhile.
  if (audio.paused) forgetStretch();
});
audio.addEventListener("seeking", () => {
  const userMovedAway = stretch !== null && Math.abs(audio.currentTime - stretch.start) > 0.25;
  if (userMovedAway) forgetStretch();
});

function toggleStretch([start, end], button) {
  const wasPlaying = stretch?.button === button;
  forgetStretch();
  if (wasPlaying) {
    audio.pause();
    return;
  }
  stretch = { start, end, button };
  button.ariaPressed = "true";
  audio.currentTime = start;
  audio.play().catch(() => {
    // If the file cannot be played, the note under the player says so.
    if (stretch?.button === button) forgetStretch();
  });
}

// A button that plays from the first of `times` to the second, and stops if it is pressed again.
export function playButton(times, label, ...content) {
  const button = element("button", { type: "button", ariaLabel: label, ariaPressed: "false" }, ...content);
  button.onclick = () => toggleStretch(times, button);
  return button;
}

export function clearPlayer() {
  forgetStretch();
  URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
  audio.load();
  audio.onerror = null;
  audio.onloadedmetadata = null;
  audio.hidden = true;
  note.textContent = "";
}

export function loadCopy(address) {
  clearPlayer();
  note.textContent = "Making a copy that this browser can play…";
  audio.onloadedmetadata = () => {
    note.textContent = "This plays a mono copy.";
  };
  audio.onerror = () => {
    clearPlayer();
    note.textContent = "This file cannot be played.";
  };
  audio.src = address;
  audio.hidden = false;
}

// The copy is loaded after all if the browser refuses the file, or finds no length and so cannot seek in it.
export function loadFile(file, addressOfCopy) {
  clearPlayer();
  audio.onerror = () => loadCopy(addressOfCopy);
  audio.onloadedmetadata = () => {
    if (!Number.isFinite(audio.duration)) loadCopy(addressOfCopy);
  };
  audio.src = URL.createObjectURL(file);
  audio.hidden = false;
}
