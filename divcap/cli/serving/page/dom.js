// Finding and making elements, and writing times. Strings only ever become text, never markup.

export const $ = selector => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const twoDigits = number => String(number).padStart(2, "0");

// As a player shows a time: 0:07, 12:07.5 or 1:02:07.
export function clock(time, decimals = 0) {
  const [whole, fraction] = time.toFixed(decimals).split(".");
  const hours = Math.floor(whole / 3600);
  const minutes = Math.floor(whole / 60) % 60;
  const seconds = twoDigits(whole % 60);
  const text = hours > 0 ? `${hours}:${twoDigits(minutes)}:${seconds}` : `${minutes}:${seconds}`;
  return fraction === undefined ? text : `${text}.${fraction}`;
}

// A start and an end, with more decimals if it takes them to tell the two apart.
export function clocks([start, end], decimals = 0) {
  const MOST_DECIMALS = 6;
  const length = end - start + 1e-9; // The subtraction can fall just short of a round number.
  while (length < 10 ** -decimals && decimals < MOST_DECIMALS) decimals += 1;
  return [clock(start, decimals), clock(end, decimals)];
}
