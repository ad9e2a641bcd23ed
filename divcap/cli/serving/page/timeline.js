// The events that the subtitles have: a track for each sound.

import { $, clocks, element } from "./dom.js";

function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function track(text, events, seconds) {
  const spans = events.map(({ times }) => clocks(times).join(" to ")).join(", ");
  const picture = svg("svg", { viewBox: `0 0 ${seconds} 1`, preserveAspectRatio: "none", role: "img", "aria-label": `${text}: ${spans}` });
  const bar = ({ times: [start, end], confidence }) => `M${start} 1V${1 - Math.max(0.1, confidence ?? 1)}H${end}V1Z`;
  picture.append(svg("path", { d: events.map(bar).join("") }));
  return [element("span", {}, text), picture];
}

export function showEvents(events, seconds) {
  const sounds = new Map();
  for (const event of events) if (event.text) sounds.set(event.text, [...sounds.get(event.text) ?? [], event]);
  $("#heard").hidden = !sounds.size;
  if (!sounds.size) return;
  const ticks = clocks([0, seconds]).map(time => element("span", {}, time));
  $("#tracks").replaceChildren(
    ...[...sounds].flatMap(([text, each]) => track(text, each, seconds)),
    element("div", { className: "row hint" }, ...ticks),
  );
}
