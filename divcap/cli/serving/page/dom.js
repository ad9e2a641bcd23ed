// Finding and making elements. Strings only ever become text, never markup.

export const $ = selector => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function clock(seconds, decimals = 0) {
  const [digits, ...fraction] = seconds.toFixed(decimals).split(".");
  const whole = Number(digits);
  const two = part => String(Math.floor(part) % 60).padStart(2, "0");
  const minutes = whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${two(whole / 60)}`;
  return [`${minutes}:${two(whole)}`, ...fraction].join(".");
}

// A start and an end, with the decimals that it takes to tell them apart.
export function clocks([start, end]) {
  const decimals = Math.min(6, Math.max(0, Math.ceil(-Math.log10(end - start) - 1e-6)));
  return [clock(start, decimals), clock(end, decimals)];
}
