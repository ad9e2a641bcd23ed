// The three ways to give the page a file: choose it, drop it, or record it.

import { $, clock } from "./dom.js";

const carriesFiles = event => event.dataTransfer.types.includes("Files");
let recorder = null;

function acceptDrops(chosen, refused) {
  // Unless both are cancelled, a browser ignores a dropped file, or opens it in place of the page.
  for (const kind of ["dragenter", "dragover"]) {
    addEventListener(kind, event => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      document.body.classList.add("dropping");
    }, true);
  }
  addEventListener("dragleave", () => document.body.classList.remove("dropping"), true);
  addEventListener("drop", event => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    const { files } = event.dataTransfer;
    if (files.length === 1) chosen(files[0]);
    else refused("Drop one file at a time. For many, use divcap caption.");
  }, true);
}

async function record(chosen) {
  const stream = await navigator.mediaDevices.getUserMedia({
    // These keep speech, and remove the sounds that are to be described.
    audio: { noiseSuppression: false, echoCancellation: false, autoGainControl: false },
  });
  recorder = new MediaRecorder(stream);
  const start = Date.now();
  const tick = () => { $("#record").textContent = `Stop recording (${clock((Date.now() - start) / 1000)})`; };
  const timer = setInterval(tick, 250);
  recorder.ondataavailable = ({ data }) => {
    chosen(new File([data], `recording.${data.type.match(/mp4|ogg/)?.[0] ?? "webm"}`, { type: data.type }));
  };
  recorder.onstop = () => {
    clearInterval(timer);
    for (const track of stream.getTracks()) track.stop();
    $("#record").textContent = "Record";
    recorder = null;
  };
  recorder.start();
  tick();
}

export function setUpChoosing(chosen, refused) {
  const given = file => {
    if (recorder) {
      recorder.ondataavailable = null;
      recorder.stop();
    }
    chosen(file);
  };
  acceptDrops(given, refused);
  $("#choose").onclick = () => $("#file").click();
  $("#file").onchange = ({ target }) => {
    if (target.files.length) given(target.files[0]);
    target.value = ""; // So that the same file can be chosen again.
  };
  let asking = false;
  $("#record").onclick = async () => {
    if (recorder) return recorder.stop();
    if (asking) return;
    asking = true;
    await record(chosen).catch(error => refused(`The microphone cannot be used: ${error.message}`));
    asking = false;
  };
}
