// What the page says about the model, and which kind of input it offers.

import { $, element } from "./dom.js";

function listFacts(list, facts) {
  for (const [name, value] of Object.entries(facts)) {
    if (value) list.append(element("dt", {}, name), element("dd", {}, value));
  }
}

export function showModel(model) {
  $("#model-name").textContent = model.name ?? "the built-in model";
  const dataSets = (model.facts.data ?? "").split(" + ");
  $("#synthetic").hidden = !dataSets.includes("synthetic scenes");
  $("#about").textContent = model.about;

  const { terms, ...training } = model.facts;
  listFacts($("#facts"), { "terms of use": terms, "tags that it knows": model.tags.join(", ") });
  listFacts($("#training dl"), training);
  $("#training").hidden = Object.keys(training).length === 0;

  $("#tags-input").hidden = model.reads !== "tags";
  $("#file-input").hidden = model.reads === "tags";
  if (model.reads === "frames") {
    $("#file-heading").textContent = "Precomputed frames";
    $("#invitation").textContent = "This model cannot listen. Drop a .npy file of frames anywhere on this page.";
    $("#record").hidden = true;
  }
  $("main").hidden = false;
}
