
// The timeline. A frame draws only the rows in view, and at most one span for each pixel of a row.

const [START, LENGTH, TITLE, WARMUP, CALL] = [0, 1, 2, 3, 4];
const [GUTTER, AXIS, ROW] = [170, 24, 20];
const endOf = (span) => span[START] + span[LENGTH];

/** The index of the first span that ends after `nanos`. The spans of a row never overlap. */
function firstAfter(spans, nanos, low = 0) {
  for (let high = spans.length; low < high;) {
    const middle = (low + high) >> 1;
    if (endOf(spans[middle]) > nanos) high = middle; else low = middle + 1;
  }
  return low;
}

class Gantt {
  rows = [];
  /** The rows and spans of each call, the host's first. */
  calls = new Map();
  first = Infinity;
  last = 0;
  hovered = null;
  box = find("#gantt");
  canvas = find("#gantt canvas");
  pen = this.canvas.getContext("2d");

  constructor(lanes) {
    lanes.forEach((lane, index) => {
      if (lane.group !== lanes[index - 1]?.group) this.rows.push({ name: lane.group, isGroup: true, spans: [] });
      lane.levels.forEach((spans, depth) => this.addRow(depth === 0 ? lane.name : "", spans));
    });
    const hues = new Map();
    this.colours = data.titles.map((title) => {
      if (!hues.has(title)) hues.set(title, (210 + hues.size * 137.5) % 360);
      return `hsl(${hues.get(title)} 60% 72%)`;
    });
    find("#gantt-extent").style.height = `${AXIS + ROW * this.rows.length}px`;
    this.listen();
    this.show(this.first, this.last - this.first);
  }

  addRow(name, spans) {
    for (const span of spans.filter((span) => span[CALL] > 0)) {
      if (!this.calls.has(span[CALL])) this.calls.set(span[CALL], []);
      this.calls.get(span[CALL]).push({ row: this.rows.length, span });
    }
    this.rows.push({ name, spans });
    this.first = Math.min(this.first, spans[0][START]);
    this.last = Math.max(this.last, endOf(spans.at(-1)));
  }

  get perPixel() { return this.length / (this.width - GUTTER); }
  x(nanos) { return GUTTER + (nanos - this.from) / this.perPixel; }
  y(row) { return AXIS + row * ROW - this.box.scrollTop; }
  timeAt(x) { return this.from + (x - GUTTER) * this.perPixel; }

  show(from, length) {
    this.length = Math.min(Math.max(length, 100), this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - this.length);
    this.redraw();
  }

  zoom(factor, around = this.from + this.length / 2) {
    factor = Math.max(factor, 100 / this.length);
    this.show(around - (around - this.from) * factor, this.length * factor);
  }

  spanAt({ offsetX, offsetY }) {
    if (offsetX < GUTTER || offsetY < AXIS) return null;
    const spans = this.rows[Math.floor((offsetY - this.y(0)) / ROW)]?.spans ?? [];
    const span = spans[firstAfter(spans, this.timeAt(offsetX - 1))];
    return span && span[START] <= this.timeAt(offsetX + 1) ? span : null;
  }

  listen() {
    const on = (name, handler) => this.canvas.addEventListener(name, handler, { passive: false });
    on("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(1.005 ** event.deltaY, this.timeAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX);
      else return;
      event.preventDefault();
    });
    on("pointerdown", (event) => this.canvas.setPointerCapture(event.pointerId));
    on("pointermove", (event) => {
      if (event.buttons) this.pan(-event.movementX);
      this.hover(event.buttons ? null : this.spanAt(event), event);
    });
    on("pointerleave", () => this.hover(null));
    on("dblclick", (event) => {
      const span = this.spanAt(event);
      if (span) this.show(span[START] - span[LENGTH] / 10, span[LENGTH] * 1.2);
    });
    const keys = { "+": () => this.zoom(0.5), "-": () => this.zoom(2), ArrowLeft: () => this.pan(-80), ArrowRight: () => this.pan(80) };
    this.box.addEventListener("keydown", (event) => keys[event.key]?.());
    find("#zoom-in").addEventListener("click", keys["+"]);
    find("#zoom-out").addEventListener("click", keys["-"]);
    find("#zoom-all").addEventListener("click", () => this.show(0, Infinity));
    this.box.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  pan(pixels) { this.show(this.from + pixels * this.perPixel, this.length); }

  hover(span, event) {
    const tooltip = find("#tooltip");
    tooltip.hidden = !span;
    if (span) {
      const title = data.titles[span[TITLE]] + (span[WARMUP] ? " (warm-up)" : "");
      tooltip.textContent = `${title}\n${time(span[LENGTH])}, starting at ${time(span[START], 1000)}`;
      tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
      tooltip.style.top = `${event.clientY + 16}px`;
    }
    if (span !== this.hovered) this.redraw();
    this.hovered = span;
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { canvas, pen } = this;
    [this.width, this.height] = [this.box.clientWidth, this.box.clientHeight];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    canvas.style.height = `${this.height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const style = getComputedStyle(canvas);
    this.ink = (name) => style.getPropertyValue(`--${name}`);
    for (let row = Math.max(0, Math.floor(this.box.scrollTop / ROW)); row < this.rows.length && this.y(row) < this.height; row++) {
      this.drawRow(this.rows[row], this.y(row));
    }
    this.drawLinks();
    this.drawAxis();
  }

  fill(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  label(text, colour, x, y, room) {
    const fitting = Math.floor(room / 7);
    if (fitting < 3) return;
    this.pen.fillStyle = colour;
    this.pen.fillText(text.length > fitting ? `${text.slice(0, fitting - 1)}…` : text, x, y + ROW / 2, room);
  }

  drawRow({ name, isGroup, spans }, y) {
    if (isGroup) this.fill(this.ink("panel"), 0, y, this.width, ROW);
    else if (name) this.fill(this.ink("rule"), 0, y, this.width, 1);
    this.label(name, this.ink(isGroup ? "text" : "dim"), isGroup ? 6 : 14, y, isGroup ? this.width : GUTTER - 18);
    for (let index = firstAfter(spans, this.from); index < spans.length;) {
      const span = spans[index];
      const left = Math.max(GUTTER, Math.floor(this.x(span[START])));
      if (left > this.width) break;
      const width = Math.max(1, Math.min(this.width, Math.floor(this.x(endOf(span)))) - left);
      this.pen.globalAlpha = span[WARMUP] ? 0.4 : 1;
      this.fill(this.colours[span[TITLE]], left, y + 2, width > 4 ? width - 1 : width, ROW - 3);
      this.pen.globalAlpha = 1;
      if (width > 24) this.label(data.titles[span[TITLE]], span[WARMUP] ? this.ink("text") : "#14181d", left + 3, y + 1, width - 6);
      index = width > 1 ? index + 1 : firstAfter(spans, this.timeAt(left + 1), index + 1);
    }
  }

  /** Joins the call under the pointer to its spans on the GPU. */
  drawLinks() {
    const { pen } = this;
    const ends = this.calls.get(this.hovered?.[CALL]) ?? [];
    pen.save();
    pen.rect(GUTTER, 0, this.width, this.height);
    pen.clip();
    pen.beginPath();
    for (const { row, span } of ends) {
      pen.rect(this.x(span[START]), this.y(row) + 1.5, span[LENGTH] / this.perPixel, ROW - 2);
      pen.moveTo(this.x(ends[0].span[START]), this.y(ends[0].row) + ROW / 2);
      pen.lineTo(this.x(span[START]), this.y(row) + ROW / 2);
    }
    pen.strokeStyle = this.ink("text");
    pen.stroke();
    pen.restore();
  }

  drawAxis() {
    const least = 120 * this.perPixel;
    const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
    this.fill(this.ink("page"), 0, 0, this.width, AXIS);
    for (let tick = 0; tick <= this.length / step; tick++) {
      const nanos = (Math.ceil(this.from / step) + tick) * step;
      this.fill(this.ink("dim"), Math.round(this.x(nanos)), 6, 1, AXIS - 6);
      this.label(time(nanos, step), this.ink("dim"), this.x(nanos) + 4, 2, 115);
    }
  }
}

find("#timeline").hidden = data.lanes.length === 0;
const gantt = data.lanes.length > 0 ? new Gantt(data.lanes) : null;
