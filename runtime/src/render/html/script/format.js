
// Numbers and names as people read them.

/** Nanoseconds in the unit that suits, with the digits to tell times `step` apart. @param {number} nanos */
function time(nanos, step = nanos / 100) {
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(nanos) / 3)));
  const unit = 1000 ** power;
  const decimals = Math.min(3 * power, Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9)));
  return `${(nanos / unit).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** To the nanosecond. @param {number} nanos */
const exactTime = (nanos) => time(nanos, 1);

/** Such as `2.500 µs after`. @param {number} nanos */
const timeOffset = (nanos) => `${exactTime(Math.abs(nanos))} ${nanos < 0 ? "before" : "after"}`;

/** @param {number} count */
const grouped = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
const counted = (count, noun, plural = `${noun}s`) => `${grouped(count)} ${count === 1 ? noun : plural}`;

/** @param {boolean} isGpu */
const clockName = (isGpu) => (isGpu ? "GPU time" : "Host time");

/** The least of 1, 2, 5, 10, 20 and so on that is at least `least`. @param {number} least */
function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return decade * ([1, 2, 5].find((times) => times * decade >= least) ?? 10);
}

/** `text` in `room` characters. Most are of its end, where a method and its label are. @param {string} text @param {number} room */
function shortened(text, room) {
  if (text.length <= room) return text;
  const letters = [...text];
  if (letters.length <= room) return text;
  const head = room < 16 ? 0 : Math.floor(room / 3);
  return `${letters.slice(0, head).join("")}…${letters.slice(letters.length - (room - head - 1)).join("")}`;
}
