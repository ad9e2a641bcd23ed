// The three ways to give the page a file: choose it, drop it, or record it.

import { $, clock } from "./dom.js";
import { addError, clearErrors } from "./errors.js";
import { pausePlayer } from "./player.js";

let recorder = null;

export function refuseChoice(reason) {
  clearErrors("choosing");
  addError("choosing", reason);
}

function carriesFiles(event) {
  return event.dataTransfer.types.includes("Files");
}

function acceptDrops(onChosen) {
  // The page listens before its elements do, so that a file dropped on the player is chosen too.
  const first = { capture: true };
  // Unless both events are cancelled, a browser ignores a dropped file, or opens it in place of the page.
  for (const kind of ["dragenter", "dragover"]) {
    addEventListener(kind, event => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      document.body.classList.add("dropping");
    }, first);
  }
  addEventListener("dragleave", () => document.body.classList.remove("dropping"), first);
  addEventListener("drop", event => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    const { files } = event.dataTransfer;
    if (files.length === 1) onChosen(files[0]);
    else refuseChoice("Drop one file at a time. For many, use divcap caption.");
  }, first);
}

function recordedFile(data) {
  const suffix = ["mp4", "ogg"].find(container => data.type.includes(container)) ?? "webm";
  return new File([data], `recording.${suffix}`, { type: data.type });
}

async function startRecording(onChosen) {
  const microphone = await navigator.mediaDevices.getUserMedia({
    // These keep speech, and remove the sounds that are to be described.
    audio: { noiseSuppression: false, echoCancellation: false, autoGainControl: false },
  });
  pausePlayer(); // It may have been started again while the browser asked for the microphone.
  const startedAt = Date.now();
  const showTime = () => {
    $("#record").textContent = `Stop recording (${clock((Date.now() - startedAt) / 1000)})`;
  };
  const timer = setInterval(showTime, 250);
  recorder = new MediaRecorder(microphone);
  recorder.ondataavailable = event => onChosen(recordedFile(event.data));
  recorder.onstop = () => {
    clearInterval(timer);
    for (const track of microphone.getTracks()) track.stop();
    $("#record").textContent = "Record";
    recorder = null;
  };
  recorder.start();
  showTime();
}

function discardRecording() {
  if (recorder === null) return;
  recorder.ondataavailable = null;
  recorder.stop();
}

function setUpRecording(onChosen) {
  let askingForMicrophone = false;
  $("#record").onclick = async () => {
    if (recorder !== null) {
      recorder.stop();
      return;
    }
    if (askingForMicrophone) return;
    pausePlayer(); // Or the microphone would record it.
    clearErrors("choosing");
    askingForMicrophone = true;
    try {
      await startRecording(onChosen);
    } catch (error) {
      refuseChoice(`The microphone cannot be used: ${error.message}`);
    }
    askingForMicrophone = false;
  };
}

export function setUpChoosing(onChosen) {
  const chooseInstead = file => {
    discardRecording();
    onChosen(file);
  };
  acceptDrops(chooseInstead);
  $("#choose").onclick = () => $("#file").click();
  $("#file").onchange = ({ target }) => {
    if (target.files.length > 0) chooseInstead(target.files[0]);
    target.value = ""; // So that the same file can be chosen again.
  };
  setUpRecording(onChosen);
}
