
// Draws the timeline: only the levels in view, and about one span for each pixel of a level.

/**
 * @typedef {object} Marks
 * @property {Span | undefined} hovered
 * @property {Span | undefined} selected
 * @property {Span[]} pins
 * @property {boolean[] | undefined} matches Of each subject, during a search.
 */

const SPAN_FONT = "11px ui-monospace, Menlo, Consolas, monospace";
/** A shorter piece of a name says nothing. */
const LEAST_LETTERS = 8;
const SPAN_INK = "#14181d";

class Painter {
  canvas = /** @type {HTMLCanvasElement} */ (find("#chart canvas"));
  pen = penOf(this.canvas);
  style = getComputedStyle(this.canvas);
  letterWidth = 7;

  /** @param {Spans} spans @param {Viewport} view */
  constructor(spans, view) {
    this.spans = spans;
    this.view = view;
    const hues = new Map();
    this.colours = data.subjects.map(({ title }) => {
      if (!hues.has(title)) hues.set(title, (210 + hues.size * 137.5) % 360);
      return `hsl(${hues.get(title)} 60% 74%)`;
    });
  }

  /** @param {string} name */
  ink(name) { return this.style.getPropertyValue(`--${name}`); }

  /** @param {Marks} marks */
  draw(marks) {
    const { canvas, pen, view, spans } = this;
    const height = view.box.clientHeight;
    [canvas.width, canvas.height] = [view.width * devicePixelRatio, height * devicePixelRatio];
    canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = SPAN_FONT;
    pen.textBaseline = "middle";
    this.letterWidth = pen.measureText("0").width;
    const isInView = (/** @type {{ top: number }} */ { top }) => view.y(top) > 0 && view.y(top) < height;
    for (const { track, top } of spans.headings.filter(isInView)) this.drawHeading(track, view.y(top));
    for (const level of spans.levels.filter(isInView)) this.drawLevel(level, marks.matches);
    if (marks.hovered) this.drawCall(marks.hovered, 1);
    if (marks.selected) this.drawCall(marks.selected, 2);
    this.drawAxis();
    marks.pins.forEach((span, index) => this.drawPin(span, index + 1, height));
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  fill(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  /** @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room */
  label(text, colour, x, y, room) {
    this.pen.fillStyle = colour;
    this.pen.fillText(shortened(text, Math.floor(room / this.letterWidth)), x, y + LEVEL_HEIGHT / 2, room);
  }

  /** A name has the whole width, so that it need not be cut. @param {Track} track @param {number} y */
  drawHeading(track, y) {
    this.fill(this.ink("panel"), 0, y, this.view.width, TRACK_HEADING - 2);
    this.label(trackTitle(track), this.ink("text"), 6, y, this.view.width - 12);
  }

  /** @param {Level} level @param {boolean[] | undefined} matches */
  drawLevel({ spans, top }, matches) {
    const { view } = this;
    const [y, paleInk] = [view.y(top), this.ink("text")];
    for (let index = firstAfter(spans, view.from); index < spans.length && spans[index].start < view.to;) {
      let span = spans[index];
      const left = Math.max(0, Math.floor(view.x(span.start)));
      const width = Math.max(1, Math.min(view.width, Math.floor(view.x(span.end))) - left);
      const next = width > 1 ? index + 1 : firstAfter(spans, view.timeAt(left + 1), index + 1);
      // Of the spans that share a pixel, a match is the one to see.
      while (matches && !matches[span.subject] && ++index < next) span = spans[index];
      const strength = matches && !matches[span.subject] ? 0.15 : span.isWarmup ? 0.4 : 1;
      this.pen.globalAlpha = strength;
      this.fill(this.colours[span.subject], left, y, width > 4 ? width - 1 : width, LEVEL_HEIGHT - 1);
      this.pen.globalAlpha = Math.min(1, 3 * strength);
      const { title } = data.subjects[span.subject];
      if (width > 6 + Math.min(title.length, LEAST_LETTERS) * this.letterWidth) {
        this.label(title, strength < 1 ? paleInk : SPAN_INK, left + 3, y, width - 6);
      }
      index = next;
    }
    this.pen.globalAlpha = 1;
  }

  /** Outlines the span, and joins it to the others of its call. @param {Span} span @param {number} weight */
  drawCall(span, weight) {
    const { pen, view } = this;
    // A canvas loses its precision far outside itself.
    const x = (/** @type {number} */ nanos) => Math.max(-1e5, Math.min(1e5, view.x(nanos)));
    for (const other of new Set([span, ...this.spans.ofCall(span)])) {
      const [left, y] = [x(other.start), view.y(other.level.top)];
      // The halo sets the outline apart from a pale span on a dark page.
      for (const [ink, halo] of Object.entries({ page: 2, text: 0 })) {
        pen.strokeStyle = this.ink(ink);
        pen.lineWidth = (other === span ? weight : 1) + halo;
        pen.strokeRect(left, y - 0.5, x(other.end) - left, LEVEL_HEIGHT);
      }
      pen.lineWidth = 1;
      pen.beginPath();
      pen.moveTo(x(span.start), view.y(span.level.top) + LEVEL_HEIGHT / 2);
      pen.lineTo(left, y + LEVEL_HEIGHT / 2);
      pen.stroke();
    }
  }

  /** @param {Span} span @param {number} number @param {number} height */
  drawPin(span, number, height) {
    const [left, right] = [span.start, span.end].map((nanos) => Math.round(this.view.x(nanos)));
    if (right < 0 || left > this.view.width) return;
    const [accent, flag, room] = [this.ink("accent"), Math.max(0, left), String(number).length * this.letterWidth + 1];
    for (const edge of [left, right]) this.fill(accent, edge, 4, 1, height);
    this.fill(accent, flag, 4, room + 8, LEVEL_HEIGHT - 2);
    this.label(String(number), this.ink("page"), flag + 4, 4, room);
  }

  drawAxis() {
    const { view } = this;
    const step = roundStep(110 * view.perPixel);
    this.fill(this.ink("page"), 0, 0, view.width, AXIS_HEIGHT);
    for (let tick = 0; tick <= view.length / step; tick++) {
      const nanos = (Math.ceil(view.from / step) + tick) * step;
      this.fill(this.ink("dim"), Math.round(view.x(nanos)), 8, 1, AXIS_HEIGHT - 8);
      this.label(time(nanos, step), this.ink("dim"), view.x(nanos) + 4, 6, 105);
    }
    // Where the view lies in the whole run.
    const scale = view.width / view.whole;
    this.fill(this.ink("rule"), 0, 0, view.width, 3);
    this.fill(this.ink("accent"), Math.min(view.width - 4, (view.from - view.first) * scale), 0, Math.max(4, view.length * scale), 3);
  }
}
