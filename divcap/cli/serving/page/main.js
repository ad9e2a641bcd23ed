// Keeps the results true to the current input and settings: any change clears them and starts the work again.

import { refuseChoice, setUpChoosing } from "./choosing.js";
import { $, clock, element } from "./dom.js";
import { addError, clearErrors } from "./errors.js";
import { showModel } from "./model.js";
import { clearPlayer, loadCopy, loadFile, playerSeconds } from "./player.js";
import { addCaptions, clearResults, keepRoom, offerFiles, releaseRoom, showStatus } from "./results.js";
import { addressOfCopy, answers, describeModel, removeUpload, upload } from "./server.js";
import { readSettings, setUpSettings } from "./settings.js";
import { addCue, clearCues, finishCues } from "./timeline.js";

const TYPING_PAUSE = 300; // Milliseconds without typing before work starts.

let model;
let source = null; // The chosen file, and what has become of its upload.
let work = new AbortController();
let startTimer;

// Takes the place of the file that was chosen before. With null, it only removes that one.
async function choose(file) {
  if (source !== null) {
    source.sending.abort();
    removeUpload(source.id);
  }
  source = null;
  if (file !== null) {
    source = { file, id: crypto.randomUUID(), sending: new AbortController(), sent: false, failure: null };
  }
  clearPlayer();
  releaseRoom();
  $("#chosen").hidden = file === null;
  $("#invitation").hidden = file !== null;
  $("#track-choice").hidden = true;
  $("#file-name").textContent = file?.name ?? "";
  refresh();
  if (source !== null) await send(source);
}

async function send(chosen) {
  const { file } = chosen;
  try {
    if (file.size > model.maxBytes) throw new Error(`${file.name}: too large for this page. Use divcap caption.`);
    const { tracks, track, playsItself } = await upload(file, chosen.id, chosen.sending.signal);
    Object.assign(chosen, { sent: true, tracks, track, playsItself });
  } catch (error) {
    chosen.failure = error.message;
  }
  if (source !== chosen) return; // Another file was chosen meanwhile.
  if (chosen.sent && model.reads === "audio") {
    showTracks();
    loadPlayer();
  }
  refresh();
}

function showTracks() {
  const options = source.tracks.map(({ number, label }) => element("option", { value: number }, label));
  $("#track").replaceChildren(...options);
  $("#track").value = source.track;
  $("#track-choice label").textContent = `Which of its ${options.length} sound tracks`;
  $("#track-choice").hidden = options.length < 2;
}

function loadPlayer() {
  const copy = addressOfCopy(source.id, source.track);
  if (source.playsItself) loadFile(source.file, copy);
  else loadCopy(copy);
}

function changeTrack() {
  source.track = Number($("#track").value);
  loadPlayer();
  refresh();
}

function changeSettings() {
  if (source?.failure) {
    choose(source.file); // What stopped the upload may have passed.
    return;
  }
  keepRoom();
  refresh(TYPING_PAUSE);
}

function refresh(delay = 0) {
  work.abort();
  work = new AbortController();
  clearTimeout(startTimer);
  clearResults();
  clearCues();
  clearErrors("captioning", "choosing", "copying");

  const { signal } = work;
  let request;
  try {
    request = currentRequest();
  } catch (error) {
    showFailure(error);
    return;
  }
  if (request === null) {
    showStatus("They will appear here, the best first.");
  } else if (source !== null && !source.sent) {
    showStatus("Reading the file…", { busy: true });
  } else {
    showStatus("Captioning…", { busy: true });
    startTimer = setTimeout(() => caption(request, signal), delay);
  }
}

// Null if there is nothing to caption. Throws if the file or a setting is at fault.
function currentRequest() {
  if (source?.failure) throw new Error(source.failure);
  const settings = readSettings();
  if (source !== null) return { ...settings, upload: source.id, track: source.track };
  const tags = $("#tags").value;
  const hasTags = tags.split(",").some(tag => tag.trim() !== "");
  return hasTags ? { ...settings, tags } : null;
}

function showFailure(error) {
  showStatus("");
  addError("captioning", error.message);
}

async function caption(request, signal) {
  const outcome = { windows: 0, seconds: null, failed: false };
  try {
    for await (const answer of answers(request, signal)) showAnswer(answer, outcome);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
    return;
  }
  if (!signal.aborted) finish(outcome);
}

// Shows one of the server's answers, and adds what it says to `outcome`.
function showAnswer(answer, outcome) {
  if (answer.captions) {
    addCaptions(answer);
    outcome.windows += 1;
    if (answer.times !== null) {
      outcome.seconds = answer.times[1];
      showStatus("Captioning…", { busy: true, share: outcome.seconds / playerSeconds() });
    }
  } else if (answer.event) {
    addCue(answer.event, outcome.seconds);
    const share = answer.event.times[1] / outcome.seconds;
    showStatus("Listening for when each sound comes…", { busy: true, share });
  } else if (answer.files) {
    offerFiles(answer.files, source?.file.name ?? "captions");
  } else if (answer.note) {
    addError("captioning", answer.note);
  } else if (answer.error) {
    addError("captioning", answer.error);
    outcome.failed = true;
  }
}

function finish({ windows, seconds, failed }) {
  releaseRoom();
  if (failed) {
    showStatus(seconds === null ? "" : `Stopped at ${clock(seconds)}.`);
    return;
  }
  if (model.reads === "audio") finishCues();
  if (windows > 1) showStatus(`Done: ${windows} windows, each with its best caption first.`);
  else showStatus("Done. The best caption is first.");
}

function setUp() {
  showModel(model);
  setUpSettings(model, changeSettings);
  if (model.reads === "tags") setUpChoosing(() => refuseChoice("This model reads tags, not files."));
  else setUpChoosing(choose);
  $("#tags").oninput = () => refresh(TYPING_PAUSE);
  $("#track").onchange = changeTrack;
  $("#remove").onclick = () => {
    choose(null);
    $("#choose").focus();
  };
  addEventListener("pagehide", () => choose(null));
  refresh();
}

try {
  model = await describeModel();
  setUp();
} catch (error) {
  $("#failure").textContent = error.message;
}
