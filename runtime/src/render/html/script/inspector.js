
// What the page says of a span: in the tooltip, when it is selected, and when it is pinned.

/** @param {Span} span */
const spanTitle = (span) => data.subjects[span.subject].title + (span.isWarmup ? " (warm-up)" : "");
/** @param {Span} span */
const spanTime = (span) => `${clockName(isOnGpu(span))} ${exactTime(span.length)}`;

/** @param {Span} span @param {Spans} spans */
function describeSpan(span, spans) {
  const call = spans.ofCall(span);
  const onHost = call.find((other) => !isOnGpu(other));
  const origin = !isOnGpu(span) || isKernel(span) ? ""
    : onHost ? `, ${timeOffset(span.start - onHost.start)} its host call began` : ", in a graph replay";
  return [
    element("div", {}, element("b", {}, spanTitle(span))),
    element("div", {}, `${spanTime(span)} on ${trackTitle(span.level.track)}`),
    element("div", { class: "dim" }, `Starts at ${exactTime(span.start)}${origin}`),
  ];
}

/** @param {Span | undefined} span @param {Spans} spans @param {{ x: number, y: number } | undefined} pointer */
function showTooltip(span, spans, pointer) {
  const tooltip = find("#tooltip");
  tooltip.hidden = !span;
  if (!span || !pointer) return;
  tooltip.replaceChildren(...describeSpan(span, spans));
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = pointer.y + 18 + offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(pointer.x + 12, innerWidth - offsetWidth - 24))}px`;
  tooltip.style.top = `${Math.max(0, fitsBelow ? pointer.y + 18 : pointer.y - 12 - offsetHeight)}px`;
}

/** Its buttons are made anew, so they hand the keyboard back to the chart. @param {Timeline} timeline */
function showSelection(timeline) {
  const { selected: span, spans, pins } = timeline;
  /** @type {(text: string, action: () => void, attributes?: Attributes) => HTMLElement} */
  const action = (text, act, attributes) => button(text, () => {
    act();
    timeline.view.box.focus({ preventScroll: true });
  }, attributes);
  find("#pins").replaceChildren(...pins.map((pin) => element("li", {},
    action(`${shortened(spanTitle(pin), 60)}: ${spanTime(pin)}`, () => timeline.visit(pin)),
    action("×", () => timeline.togglePin(pin), { "aria-label": "Unpin" }),
    element("span", { class: "dim" }, span && span !== pin ? `starts ${timeOffset(pin.start - span.start)} the selection` : ""))));
  if (!span) return find("#selection").replaceChildren();

  const others = spans.ofCall(span).filter((other) => other !== span).map((other) => action(
    `${isOnGpu(other) ? `GPU span on ${other.level.track.name}` : "Host call"}: ${exactTime(other.length)}`,
    () => timeline.visit(other)));
  const alike = spans.alike(span);
  const place = alike.indexOf(span);
  const step = (/** @type {string} */ text, /** @type {string} */ name, /** @type {number} */ by) => (
    alike[place + by] ? action(text, () => timeline.stepAlike(by), { "aria-label": name }) : button(text, undefined, { "aria-label": name }));
  find("#selection").replaceChildren(...describeSpan(span, spans), element("div", { class: "actions" },
    ...others,
    action("Zoom to it", () => timeline.zoomToSelected()),
    action(pins.includes(span) ? "Unpin" : "Pin", () => timeline.togglePin(span)),
    button("Show its row", () => timeline.onShowRow(span.subject)),
    step("‹", "Previous call", -1), `${grouped(place + 1)} of ${grouped(alike.length)}`, step("›", "Next call", 1)));
}
