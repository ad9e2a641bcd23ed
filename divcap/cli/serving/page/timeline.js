// What the model heard: a track for each of the strongest sounds.

import { $, clocks, element } from "./dom.js";

const TRACKS = 6;

function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function track(label, bars, seconds) {
  const peak = bars.reduce((best, bar) => (bar.score > best.score ? bar : best));
  const picture = svg("svg", {
    viewBox: `0 0 ${seconds} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${label}: surest from ${clocks(peak.times).join(" to ")}, at ${Math.round(100 * peak.score)}%`,
  });
  const d = bars.map(({ times: [start, end], score }) => `M${start} 1V${1 - score}H${end}V1Z`).join("");
  picture.append(svg("path", { d }));
  return [element("span", {}, label), picture];
}

export function showHeard(windows) {
  const sounds = new Map();
  for (const { times, heard } of windows) {
    for (const { label, score } of heard) {
      if (!sounds.has(label)) sounds.set(label, []);
      sounds.get(label).push({ times, score });
    }
  }
  $("#heard").hidden = !sounds.size;
  if (!sounds.size) return;
  const seconds = windows.at(-1).times[1];
  const strength = bars => bars.reduce((sum, { score }) => sum + score ** 2, 0);
  const strongest = [...sounds].sort(([, first], [, second]) => strength(second) - strength(first));
  const ticks = clocks([0, seconds]).map(time => element("span", {}, time));
  $("#tracks").replaceChildren(
    ...strongest.slice(0, TRACKS).flatMap(([label, bars]) => track(label, bars, seconds)),
    element("div", { className: "row hint" }, ...ticks),
  );
}
