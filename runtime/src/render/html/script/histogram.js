
// A series of times as bars: calls upwards, and time on a logarithmic axis.

/** @param {Series} series @param {"steady" | "warmup"} kind */
function histogram(series, kind) {
  const [left, right, top, bars] = [36, 356, 20, 52];
  const height = kind === "steady" ? 56 : 24;
  const [base, barWidth] = [top + height, (right - left) / bars];
  const log = (/** @type {number} */ nanos) => Math.log(Math.max(nanos, 1));
  const shortest = log(series.bins[0][0]);
  const range = log(series.bins[series.bins.length - 1][0]) - shortest;
  // A bar is no narrower than the buckets that the times are kept in.
  const step = Math.max(range / (bars - 1), 1 / 256);
  const low = shortest + range / 2 - step * bars / 2;
  const barAt = (/** @type {number} */ nanos) => Math.max(0, Math.min(bars - 0.01, (log(nanos) - low) / step));
  const timeAt = (/** @type {number} */ bar) => Math.exp(low + step * bar);

  const counts = new Array(bars).fill(0);
  for (const [nanos, count] of series.bins) counts[Math.floor(barAt(nanos))] += count;
  const half = roundStep(Math.max(...counts) / 2);
  const chart = shape("svg", { class: kind, viewBox: `0 0 360 ${base + 18}`, role: "img", "aria-label": "Calls by time taken, on a logarithmic axis" });
  chart.append(shape("text", { x: left - 5, y: 10, "text-anchor": "end" }, "calls"));
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  for (const count of kind === "steady" ? [0, half, 2 * half] : [0, 2 * half]) {
    const y = base - height * count / (2 * half);
    chart.append(
      shape("line", { x1: left, x2: right, y1: y, y2: y }),
      shape("text", { class: "count", x: left - 5, y: y + 4, "text-anchor": "end" }, compact.format(count)));
  }
  counts.forEach((count, bar) => {
    if (count === 0) return;
    // One slow call among thousands must still show.
    const tall = Math.max(2, height * count / (2 * half));
    const [from, to] = [bar, bar + 1].map((edge) => time(timeAt(edge), timeAt(edge) / 1000));
    const tip = shape("title", {}, `${counted(count, "call")} from ${from} to ${to}`);
    chart.append(shape("rect", { x: left + bar * barWidth, y: base - tall, width: barWidth - 1, height: tall }, tip));
  });
  ["start", "middle", "middle", "end"].forEach((anchor, tick) => {
    const x = left + tick * (right - left) / 3;
    chart.append(
      shape("line", { x1: x, x2: x, y1: base, y2: base + 4 }),
      shape("text", { x, y: base + 15, "text-anchor": anchor }, time(timeAt(tick * bars / 3))));
  });
  if (kind === "steady") {
    const [p50, p99] = [series.p50, series.p99].map((nanos) => left + barAt(nanos) * barWidth);
    for (const [name, x] of Object.entries(p99 - p50 < 28 ? { p50 } : { p50, p99 })) {
      chart.append(
        shape("line", { class: "quantile", x1: x, x2: x, y1: top - 2, y2: base }),
        shape("text", { x: Math.min(x, right - 8), y: top - 5, "text-anchor": "middle" }, name));
    }
  }
  return chart;
}
