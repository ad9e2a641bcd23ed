// Keeps the captions true to the current input and settings: any change stops the work that is going on.

import { setUpChoosing } from "./choosing.js";
import { $, clock, element } from "./dom.js";
import { clearPlayer, loadPlayer, playedSeconds, playFrom } from "./player.js";
import { addCaptions, clearResults, keepRoom, offerFiles, showError, showStatus } from "./results.js";
import { answers, describeModel, removeUpload, upload } from "./server.js";
import { readSettings, setUpSettings } from "./settings.js";
import { showEvents } from "./timeline.js";

const PAUSE = 300; // Milliseconds without typing before work starts.

let model;
let source = null; // The chosen file: its name and its upload.
let work = new AbortController();
let timer;

function showModel() {
  $("#model-name").textContent = model.name ?? "the built-in model";
  $("#synthetic").hidden = !model.facts.data?.split(" + ").includes("synthetic scenes");
  $("#about").textContent = model.about;
  const { terms, ...training } = model.facts;
  const list = (selector, facts) => {
    for (const [key, value] of Object.entries(facts)) {
      if (value) $(selector).append(element("dt", {}, key), element("dd", {}, value));
    }
  };
  list("#facts", { "terms of use": terms, "tags that it knows": model.tags.join(", ") });
  list("#training dl", training);
  $("#training").hidden = !Object.keys(training).length;
  $("#tags-input").hidden = model.reads !== "tags";
  $("#file-input").hidden = model.reads === "tags";
  if (model.reads === "frames") {
    $("#file-heading").textContent = "Precomputed frames";
    $("#invitation").textContent = "This model cannot listen. Drop a .npy file of frames anywhere on this page.";
    $("#record").hidden = true;
  }
  $("main").hidden = false;
}

async function choose(file) {
  source?.sending.abort();
  if (source) removeUpload(source.id);
  clearPlayer();
  showEvents([]);
  keepRoom(false);
  const chosen = source = file && { name: file.name, id: crypto.randomUUID(), sending: new AbortController() };
  $("#chosen").hidden = !file;
  $("#invitation").hidden = Boolean(file);
  $("#file-name").textContent = file?.name ?? "";
  refresh();
  if (!file) return;
  try {
    if (file.size > model.maxBytes) throw new Error(`${file.name}: too large for this page. Use divcap caption.`);
    await upload(file, chosen.id, chosen.sending.signal);
    if (source !== chosen) return;
    chosen.sent = true;
    if (model.reads === "audio") loadPlayer(file, chosen.id);
  } catch (error) {
    chosen.failure = error.message;
  }
  if (source === chosen) refresh();
}

function refresh(delay = 0) {
  work.abort();
  const { signal } = work = new AbortController();
  clearTimeout(timer);
  clearResults();
  const fail = error => {
    if (signal.aborted) return;
    showStatus("");
    showError(error.message);
  };
  try {
    if (source?.failure) throw new Error(source.failure);
    const options = readSettings(), tags = $("#tags").value;
    if (!source && !/[^\s,]/.test(tags)) return showStatus("They will appear here, the best first.");
    if (source && !source.sent) return showStatus("Reading the file…", { busy: true });
    showStatus("Captioning…", { busy: true });
    const request = { ...options, ...(source ? { upload: source.id } : { tags }) };
    timer = setTimeout(() => caption(request, signal).catch(fail), delay);
  } catch (error) {
    fail(error);
  }
}

async function caption(request, signal) {
  const windows = [], events = [];
  let failed = false;
  for await (const answer of answers(request, signal)) {
    const seconds = windows.at(-1)?.times?.[1];
    if (answer.captions) {
      windows.push(answer);
      addCaptions(answer, playFrom);
      if (answer.times) showStatus("Captioning…", { busy: true, share: answer.times[1] / playedSeconds() });
    }
    if (answer.event) {
      events.push(answer.event);
      showEvents(events, seconds);
      showStatus("Listening for when each sound comes…", { busy: true, share: answer.event.times[1] / seconds });
    }
    if (answer.files) offerFiles(answer.files, source?.name ?? "captions");
    if (answer.error ?? answer.note) showError(answer.error ?? answer.note);
    failed ||= Boolean(answer.error);
  }
  signal.throwIfAborted();
  keepRoom(false);
  if (!events.length) showEvents([]);
  if (failed) return showStatus(windows.length ? `Stopped at ${clock(windows.at(-1).times[1])}.` : "");
  showStatus(windows.length > 1 ? `Done: ${windows.length} windows, each with its best caption first.` : "Done. The best caption is first.");
}

try {
  model = await describeModel();
  showModel();
  setUpSettings(model, () => { keepRoom(true); refresh(PAUSE); });
  setUpChoosing(model.reads === "tags" ? () => showError("This model reads tags, not files.") : choose, showError);
  $("#tags").oninput = () => refresh(PAUSE);
  $("#remove").onclick = () => { choose(null); $("#choose").focus(); };
  addEventListener("pagehide", () => choose(null));
  refresh();
} catch (error) {
  $("#failure").textContent = error.message;
}
