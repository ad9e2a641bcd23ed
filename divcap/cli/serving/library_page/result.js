// One file in the list: its caption, which can be corrected in place, and its buttons.

import { $, clock } from "./dom.js";

function describeSource(source) {
  if (source === "model") return "the model’s caption";
  if (source === "user") return "your caption";
  if (source === "earlier catalog") return "from an earlier catalog";
  return `from your caption of ${source}`;
}

function describeLength(seconds) {
  if (seconds === null) return "";
  return seconds < 60 ? `${seconds.toFixed(1)} s` : clock(seconds);
}

export class ResultView {
  // `actions` has play, findSimilar and correct, each of which takes this view.
  constructor(file, actions) {
    this.name = file.file_name;
    this.element = $("#result").content.firstElementChild.cloneNode(true);
    this.input = this.part("caption");
    this.savedCaption = "";
    this.part("name").textContent = this.name;
    this.part("length").textContent = describeLength(file.seconds);
    this.input.ariaLabel = `Caption of ${this.name}`;
    this.part("play").ariaLabel = `Play ${this.name}`;
    this.part("similar").ariaLabel = `Similar to ${this.name}`;
    this.part("undo").ariaLabel = `Undo your caption of ${this.name}`;
    this.show(file);

    this.part("play").onclick = () => actions.play(this);
    this.part("similar").onclick = () => actions.findSimilar(this);
    this.part("undo").onclick = () => actions.correct(this, "");
    this.part("correction").onsubmit = event => {
      event.preventDefault();
      if (this.isEdited) actions.correct(this, this.input.value);
    };
    this.input.oninput = () => this.showSaveButton();
    this.input.onkeydown = event => {
      if (event.key === "Escape") this.discardTyping();
    };
  }

  part(name) {
    return this.element.querySelector(`.${name}`);
  }

  get isEdited() {
    return this.input.value !== this.savedCaption;
  }

  // Show the file as the table now has it. Text that is being typed stays.
  show(file) {
    const isYours = file.caption_source === "user";
    this.input.title = file.caption;
    this.part("category").textContent = file.cat_id;
    this.part("source").textContent = describeSource(file.caption_source);
    this.part("source").classList.toggle("yours", isYours);
    this.part("undo").hidden = !isYours;
    if (!this.isEdited) this.input.value = file.caption;
    this.savedCaption = file.caption;
    this.showSaveButton();
  }

  discardTyping() {
    this.input.value = this.savedCaption;
    this.showSaveButton();
  }

  showSaveButton() {
    this.part("save").hidden = !this.isEdited;
  }

  showPlaying(isPlaying) {
    this.part("play").ariaPressed = String(isPlaying);
    this.part("play").textContent = isPlaying ? "Pause" : "Play";
  }

  say(message) {
    this.part("outcome").textContent = message;
  }
}
