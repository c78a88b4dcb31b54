
// The panel about the selected row, with its ways into the timeline.

/** A span that is this much shorter than the slowest call is not that call. */
const SAME_CALL = 0.98;

/** @param {Row | undefined} row @param {Timeline | undefined} timeline */
function showDetails(row, timeline) {
  const panel = find("#details");
  panel.replaceChildren();
  if (!row) return;
  if (row.subject === null) return panel.append(element("h2", {}, row.title));
  const subject = data.subjects[row.subject];
  const facts = [subject.full_name === subject.title ? "" : subject.full_name, row.rates, ...subject.facts];
  const figures = subject.distributions.map((times) => distributionFigure(times, /** @type {number} */ (row.subject), timeline));
  panel.append(
    element("h2", {}, subject.title),
    element("p", { class: "dim" }, facts.filter(Boolean).join(" · ")),
    ...(timeline ? [timelineLinks(row.subject, timeline)] : []),
    element("div", { class: "charts" }, ...figures));
}

/** @param {number} subject @param {Timeline} timeline */
function timelineLinks(subject, timeline) {
  const spans = timeline.spans.ofSubject(subject);
  const slowest = timeline.spans.slowest(subject);
  if (!slowest) return element("p", { class: "dim" }, "It is not on the timeline.");
  const first = spans.find((span) => isOnGpu(span) === isOnGpu(slowest)) ?? slowest;
  const links = [button("First on the timeline", () => timeline.visit(first))];
  // A function's slowest calls are beside its distributions.
  if (isKernel(slowest)) links.push(slowestLink(slowest, timeline));
  return element("div", { class: "actions" }, ...links);
}

/** @param {Span} span @param {Timeline} timeline */
const slowestLink = (span, timeline) => button(`Slowest: ${time(span.length)}`, () => timeline.visit(span), { title: "Show it on the timeline" });

/** @param {Distribution} times @param {number} subject @param {Timeline | undefined} timeline */
function distributionFigure({ is_gpu, steady, warmup }, subject, timeline) {
  const slowest = timeline?.spans.slowest(subject, is_gpu);
  const link = timeline && slowest ? [slowestLink(slowest, timeline)] : [];
  const figure = element("figure", {}, element("figcaption", {}, clockName(is_gpu), ...link));
  if (steady) figure.append(element("p", {}, seriesCaption(steady)));
  if (steady && steady.count > 1) figure.append(histogram(steady, "steady"));
  if (steady && slowest && slowest.length < steady.max * SAME_CALL) {
    figure.append(element("p", { class: "dim" }, `The slowest of all, ${time(steady.max)}, is not on the timeline as one span.`));
  }
  // Warm-up has its own, since one cold call would flatten the rest.
  if (warmup) figure.append(element("p", { class: "warning" }, `warm-up, ${seriesCaption(warmup)}`));
  if (warmup && warmup.count > 2 && warmup.bins.length > 1) figure.append(histogram(warmup, "warmup"));
  return figure;
}

/** @param {Series} series */
function seriesCaption({ count, min, p50, p99, max }) {
  const times = Object.entries(count > 2 ? { min, p50, p99, max } : { min, max }).map(([name, nanos]) => `${name} ${time(nanos)}`.replaceAll(" ", "\u00a0"));
  return `${counted(count, "call")}: ${time(min) === time(max) ? time(max) : times.join(", ")}`;
}
