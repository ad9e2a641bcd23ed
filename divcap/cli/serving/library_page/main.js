// The library's page. The question is kept in the address, so that Back, Reload and bookmarks work.

import { $ } from "./dom.js";
import { ResultView } from "./result.js";
import { findFiles, saveCorrection, soundAddress, whyUnplayable } from "./server.js";

const FILES_AT_A_TIME = 20;
const audio = $("audio");
const actions = { play, correct, findSimilar: view => ask({ like: view.name }) };

let views = [];
let latestSearch = 0;
let playedName = null;

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Searching

function currentQuestion() {
  return new URLSearchParams(location.hash.slice(1));
}

function hasUnsavedCaptions() {
  return views.some(view => view.isEdited);
}

function ask(question) {
  if (hasUnsavedCaptions() && !confirm("A caption that you typed is not saved. Leave it?")) return;
  history.pushState(null, "", `#${new URLSearchParams(question)}`);
  startSearch();
}

async function startSearch() {
  const question = currentQuestion();
  $("#words").value = question.get("words") ?? "";
  await search(question, FILES_AT_A_TIME, []);
  scrollTo(0, 0);
  if (question.has("like")) $("#heading").focus();
}

// The `kept` views stay as they are, with whatever is being typed in them.
async function search(question, count, kept) {
  latestSearch += 1;
  const thisSearch = latestSearch;
  $("#error").textContent = "";
  $("#found").ariaBusy = "true";
  try {
    const answer = await findFiles(question, count);
    if (thisSearch === latestSearch) showAnswer(question, answer, kept);
  } catch (error) {
    if (thisSearch === latestSearch) $("#error").textContent = error.message;
  }
  if (thisSearch === latestSearch) $("#found").ariaBusy = "false";
}

function headingOf(question) {
  if (question.has("like")) return `Sounds like ${question.get("like")}`;
  if (question.get("words")?.trim()) return `Best matches for “${question.get("words")}”`;
  return "All files";
}

function showAnswer(question, answer, kept) {
  document.title = `${answer.catalog} · divcap`;
  $("#catalog").textContent = answer.catalog;
  const missing = answer.missing ? `, and ${answer.missing.toLocaleString("en")} missing or unreadable` : "";
  $("#size").textContent = `${counted(answer.files, "file")}${missing}.`;
  $("#heading").textContent = answer.results.length ? headingOf(question) : "No files to show";
  $("#more").hidden = !answer.has_more;

  const keptNames = new Set(kept.map(view => view.name));
  const newFiles = answer.results.filter(file => !keptNames.has(file.file_name));
  views = kept.concat(newFiles.map(file => new ResultView(file, actions)));
  $("#results").replaceChildren(...views.map(view => view.element));
  showPlaying();
}

// Correcting

// A blank caption takes the correction back. The list keeps its order, so that nothing jumps away.
async function correct(view, caption) {
  const typed = view.input.value;
  for (const each of views) each.say("");
  view.say("Saving…");
  try {
    const listed = views.map(each => each.name);
    const answer = await saveCorrection(view.name, caption, view.savedCaption, listed);
    if (!answer.error && view.input.value === typed) view.discardTyping();
    const files = new Map(answer.results.map(file => [file.file_name, file]));
    for (const each of views) {
      if (!files.has(each.name)) continue;
      // A caption that is being typed over keeps the text that its writer saw, so that a clash is noticed.
      if (each === view || !each.isEdited) each.show(files.get(each.name));
    }
    view.say(describeOutcome(answer, caption));
  } catch (error) {
    view.say(`Not saved. ${error.message}`);
  }
}

function describeOutcome(answer, caption) {
  if (answer.error) return `${answer.error}. Try again to replace that.`;
  const done = caption.trim() ? "Saved." : "Undone.";
  if (answer.others_changed === 0) return done;
  return `${done} That changed the caption of ${counted(answer.others_changed, "similar file")}.`;
}

// Playing

function play(view) {
  if (view.name === playedName && !audio.paused) {
    audio.pause();
    return;
  }
  if (view.name !== playedName) {
    playedName = view.name;
    audio.src = soundAddress(view.name);
    $("#playing").textContent = view.name;
    $("#player").hidden = false;
    view.say("");
  }
  audio.play().catch(() => {}); // A real failure also fires the error event.
}

function showPlaying() {
  for (const view of views) view.showPlaying(view.name === playedName && !audio.paused);
}

async function showPlayingError() {
  const name = playedName;
  playedName = null;
  $("#player").hidden = true;
  showPlaying();
  const reason = await whyUnplayable(name);
  views.find(view => view.name === name)?.say(reason);
}

for (const event of ["play", "pause", "ended"]) audio.addEventListener(event, showPlaying);
audio.addEventListener("error", showPlayingError);
$("#search").onsubmit = event => {
  event.preventDefault();
  ask({ words: $("#words").value });
};
$("#more").onclick = () => search(currentQuestion(), views.length + FILES_AT_A_TIME, views);
addEventListener("popstate", startSearch);
addEventListener("beforeunload", event => {
  if (hasUnsavedCaptions()) event.preventDefault();
});
startSearch();
