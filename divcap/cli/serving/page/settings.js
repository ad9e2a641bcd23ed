// The controls. There is one slider, and the value that it shows is always the one in use.

import { $, element } from "./dom.js";

const DIALS = {
  diversity: {
    name: "Diversity",
    hint: "At 0 the captions are the safest, and much alike. At 1 they differ the most, and make more mistakes.",
  },
  sigma: {
    name: "Nudge (σ)",
    hint: "Each caption is written as if by another listener, and σ is how unlike the listeners are. " +
      "At 0 they hear the same. High values bring more variety, and more mistakes.",
  },
};
const STYLE_HINTS = new Map([
  ["audiocaps", "The audiocaps style is short and plain."],
  ["clotho", "The clotho style is longer and more descriptive."],
]);
const form = $("#settings");
const dial = $("#dial");

// Which option the slider sets: "sigma" or "diversity".
const way = () => form.elements.way.value;

// The coarsest step on which the slider can show the model's own value exactly.
function stepFor(value) {
  const fits = step => Math.abs(value / step - Math.round(value / step)) < 1e-9;
  return [0.05, 0.01].find(fits) ?? "any";
}

function showValues() {
  $("#dial-value").textContent = dial.value;
  $("#style-hint").textContent = STYLE_HINTS.get($("#style").value) ?? "";
}

function showDial(decoding) {
  const own = decoding[way()] ?? 0.5; // Only the method `select` has a diversity.
  $("#dial-name").textContent = DIALS[way()].name;
  $("#dial-hint").textContent = DIALS[way()].hint;
  dial.max = way() === "sigma" ? Math.max(4, own) : 1;
  dial.step = stepFor(own);
  dial.value = own;
  showValues();
}

export function setUpSettings({ decoding, styles }, onChange) {
  const selects = decoding.method === "select";
  $("#ways").hidden = selects;
  $("#styles").hidden = styles.length === 0;
  $("#style").append(...styles.map(style => element("option", { value: style }, style)));
  $("#n").max = Math.max(20, decoding.captions);
  const reset = () => {
    form.elements.way.value = selects ? "diversity" : "sigma";
    $("#n").value = decoding.captions;
    $("#seed").value = 0;
    $("#style").selectedIndex = 0;
    showDial(decoding);
  };
  reset();
  $("#reset").onclick = () => {
    reset();
    onChange();
  };
  form.onsubmit = event => event.preventDefault();
  form.oninput = ({ target }) => {
    if (target.name === "way") showDial(decoding);
    showValues();
    if (target !== dial) onChange();
  };
  dial.onchange = onChange; // Once, when a drag ends.
}

// The options of `Captioner.caption`.
export function readSettings() {
  for (const box of [$("#n"), $("#seed")]) {
    if (!box.validity.valid) {
      throw new Error(`“${box.labels[0].textContent}” needs a whole number from ${box.min} to ${box.max}.`);
    }
  }
  const options = { n: $("#n").valueAsNumber, seed: $("#seed").valueAsNumber, [way()]: dial.valueAsNumber };
  if (!$("#styles").hidden) options.style = $("#style").value;
  return options;
}
