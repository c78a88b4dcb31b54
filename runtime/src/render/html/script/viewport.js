
// The part of the timeline that is in view.

const AXIS_HEIGHT = 26;
const SHORTEST_VIEW = 100;

class Viewport {
  box = find("#chart");
  from = 0;
  length = 0;

  /** @param {Spans} spans @param {() => void} onChange */
  constructor(spans, onChange) {
    this.first = spans.first;
    this.whole = Math.max(spans.last - spans.first, SHORTEST_VIEW);
    this.onChange = onChange;
    this.width = this.box.clientWidth;
    this.scrolled = 0;
    const measure = () => {
      [this.width, this.scrolled] = [this.box.clientWidth, this.box.scrollTop];
      onChange();
    };
    this.box.addEventListener("scroll", measure);
    new ResizeObserver(measure).observe(this.box);
  }

  get to() { return this.from + this.length; }
  get perPixel() { return this.length / this.width; }
  /** @param {number} nanos */
  x(nanos) { return (nanos - this.from) / this.perPixel; }
  /** @param {number} top From the top of the first track. */
  y(top) { return AXIS_HEIGHT + top - this.scrolled; }
  /** @param {number} x */
  timeAt(x) { return this.from + x * this.perPixel; }

  /** @param {number} from @param {number} length */
  show(from, length) {
    this.length = Math.min(Math.max(length, SHORTEST_VIEW), this.whole);
    this.from = Math.min(Math.max(from, this.first), this.first + this.whole - this.length);
    this.onChange();
  }

  showAll() { this.show(0, Infinity); }

  /** @param {number} pixels */
  pan(pixels) { this.show(this.from + pixels * this.perPixel, this.length); }

  /** @param {number} factor @param {number} around */
  zoom(factor, around) {
    const bounded = Math.max(factor, SHORTEST_VIEW / this.length);
    this.show(around - (around - this.from) * bounded, this.length * bounded);
  }

  /** Centres the span, in a view so many times as long. @param {Span} span @param {number} times */
  frame(span, times) {
    const length = Math.max((span.end - span.start) * times, SHORTEST_VIEW);
    this.show((span.start + span.end - length) / 2, length);
    this.scrollTo(span);
  }

  /** Brings the span into view at the same zoom. @param {Span} span */
  reach(span) {
    const isInView = span.end > this.timeAt(8) && span.start < this.timeAt(this.width - 8);
    if (!isInView) this.show(span.start - Math.max(this.length / 10, (this.length - span.length) / 2), this.length);
    this.scrollTo(span);
  }

  /** @param {Span} span */
  scrollTo({ level: { top } }) {
    const least = AXIS_HEIGHT + top + LEVEL_HEIGHT + TRACK_GAP - this.box.clientHeight;
    this.box.scrollTop = Math.min(top - TRACK_HEADING, Math.max(this.box.scrollTop, least));
  }
}
