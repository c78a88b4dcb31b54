"use strict";

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);

/** An element. Strings among the children become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Nanoseconds in the unit that suits, with the digits to tell times `step` apart. */
function time(nanos, step = nanos / 100) {
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(nanos) / 3)));
  const unit = 1000 ** power;
  const decimals = Math.min(3 * power, Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9)));
  return `${(nanos / unit).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

document.title = `gpu-timed: ${data.headline}`;
find("#headline").append(data.headline);
for (const note of data.notes) {
  find("#notes").append(element("li", note.is_warning ? "warning" : "", note.text));
}
