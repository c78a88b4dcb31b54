
// A function's times as histograms. Warm-up has its own, since one cold call would flatten the rest.

function distribution({ clock, steady, warmup }) {
  const figure = element("figure", "", element("figcaption", "", `${clock} time`));
  if (steady) figure.append(element("div", "steady", steady.caption), histogram(steady.bins, "steady", 80));
  if (warmup) figure.append(element("div", "warmup", `warm-up, ${warmup.caption}`), histogram(warmup.bins, "warmup", 24));
  return figure;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** The time axis is logarithmic. */
function histogram(bins, kind, height) {
  const [width, bars] = [540, 60];
  const log = (nanos) => Math.log(Math.max(nanos, 1));
  // A bar is no narrower than the buckets that the times are kept in.
  const shortest = log(bins[0][0]);
  const range = log(bins.at(-1)[0]) - shortest;
  const step = Math.max(range / (bars - 1), 1 / 256);
  const low = shortest + range / 2 - step * bars / 2;
  const timeAt = (bar) => Math.exp(low + step * bar);

  const counts = new Array(bars).fill(0);
  for (const [nanos, count] of bins) counts[Math.floor((log(nanos) - low) / step)] += count;
  const tallest = Math.max(...counts);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height + 22}`, role: "img", "aria-label": "Histogram" });
  counts.forEach((count, bar) => {
    if (count === 0) return;
    const tall = Math.max(2, height * count / tallest);
    const tip = shape("title", {}, `${count.toLocaleString("en")} from ${time(timeAt(bar))} to ${time(timeAt(bar + 1))}`);
    chart.append(shape("rect", { class: kind, x: bar * width / bars, y: height - tall, width: width / bars - 1, height: tall }, tip));
  });
  chart.append(shape("line", { x1: 0, x2: width, y1: height, y2: height }));
  ["start", "middle", "middle", "middle", "end"].forEach((anchor, tick) => {
    chart.append(shape("text", { x: tick * width / 4, y: height + 15, "text-anchor": anchor }, time(timeAt(tick * bars / 4))));
  });
  return chart;
}
