
// The timeline's selection and pins, and what the pointer and keys do to them.

/** A press that moves further than this is a drag. */
const CLICK_PIXELS = 3;

class Timeline {
  /** @type {Span | undefined} */
  selected;
  /** @type {Span[]} */
  pins = [];
  /** @type {boolean[] | undefined} */
  matches;
  /** In the window, while it is over the chart. @type {{ x: number, y: number } | undefined} */
  pointer;
  /** @type {{ x: number, hasMoved: boolean } | undefined} */
  press;
  frame = 0;

  /** @param {Track[]} tracks @param {(subject: number) => void} onShowRow */
  constructor(tracks, onShowRow) {
    this.onShowRow = onShowRow;
    this.spans = new Spans(tracks);
    find("#chart-extent").style.height = `${AXIS_HEIGHT + this.spans.height}px`;
    this.view = new Viewport(this.spans, () => this.redraw());
    this.painter = new Painter(this.spans, this.view);
    this.view.showAll();
    this.listenToPointer();
    this.listenToKeys();
    addEventListener("scroll", () => this.redraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  /** Each frame looks again at what is under the pointer, so the tooltip follows every move of the view. */
  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const hovered = this.pointer && !this.press?.hasMoved ? this.spanAt(this.pointer) : undefined;
      this.painter.draw({ hovered, selected: this.selected, pins: this.pins, matches: this.matches });
      this.painter.canvas.style.cursor = hovered ? "pointer" : "grab";
      showTooltip(hovered, this.spans, this.pointer);
    });
  }

  /** @param {{ x: number, y: number }} point In the window. */
  spanAt(point) {
    const { view } = this;
    const { left, top, height } = this.painter.canvas.getBoundingClientRect();
    const y = point.y - top;
    return y < AXIS_HEIGHT || y > height ? undefined : this.spans.at(y - view.y(0), view.timeAt(point.x - left), 2 * view.perPixel);
  }

  /** @param {Span | undefined} span */
  select(span) {
    this.selected = span;
    this.showMarks();
  }

  /** @param {Span} span */
  togglePin(span) {
    this.pins = this.pins.includes(span) ? this.pins.filter((pin) => pin !== span) : [...this.pins, span];
    this.showMarks();
  }

  /** The address keeps them too, so a link or a reload brings them back. */
  showMarks() {
    showSelection(this);
    this.redraw();
    const id = (/** @type {Span} */ span) => `${span.level.index}.${span.index}`;
    const marks = [...(this.selected ? [["span", id(this.selected)]] : []), ...this.pins.map((pin) => ["pin", id(pin)])];
    try {
      history.replaceState(null, "", `#${new URLSearchParams(marks)}`);
    } catch {
      // A preview in a sandboxed frame may not change its address.
    }
  }

  restoreMarks() {
    const marks = new URLSearchParams(location.hash.slice(1));
    const named = (/** @type {string} */ key) => marks.getAll(key).flatMap((id) => {
      const [level, index] = id.split(".").map(Number);
      return this.spans.levels[level]?.spans[index] ?? [];
    });
    this.pins = named("pin");
    const span = named("span").at(0) ?? this.pins.at(0);
    if (span) this.visit(span);
  }

  /** Selects the span if there is one, and keeps the zoom. @param {Span | undefined} span */
  moveTo(span) {
    if (!span) return;
    this.select(span);
    this.view.reach(span);
  }

  /** Follows a link to the span, from anywhere on the page. @param {Span} span */
  visit(span) {
    this.select(span);
    this.view.frame(span, 3);
    find("#selection").scrollIntoView({ block: "nearest" });
    this.view.box.focus();
  }

  zoomToSelected() {
    if (this.selected) this.view.frame(this.selected, 1.2);
  }

  /** @param {number} by */
  stepAlike(by) {
    if (!this.selected) return;
    const alike = this.spans.alike(this.selected);
    this.moveTo(alike[alike.indexOf(this.selected) + by]);
  }

  /** @param {string} query */
  search(query) {
    const matches = matcher(query);
    this.matches = query === "" ? undefined : data.subjects.map((subject) => matches(searchedText(subject)));
    this.redraw();
  }

  listenToPointer() {
    const { view, painter: { canvas } } = this;
    canvas.addEventListener("wheel", (event) => {
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      if (event.ctrlKey || event.metaKey) view.zoom(1.005 ** event.deltaY, view.timeAt(event.offsetX));
      else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) view.pan(sideways);
      else return;
      event.preventDefault();
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.press = { x: event.x, hasMoved: false };
    });
    canvas.addEventListener("pointermove", ({ x, y }) => {
      this.pointer = { x, y };
      if (this.press && (this.press.hasMoved || Math.abs(x - this.press.x) > CLICK_PIXELS)) {
        view.pan(this.press.x - x);
        this.press = { x, hasMoved: true };
      }
      this.redraw();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (this.press?.hasMoved === false) this.select(this.spanAt(event));
      this.press = undefined;
      this.redraw();
    });
    canvas.addEventListener("pointerleave", () => {
      this.pointer = this.press = undefined;
      this.redraw();
    });
    canvas.addEventListener("dblclick", () => this.zoomToSelected());
  }

  listenToKeys() {
    const { view, spans } = this;
    /** The first press selects what is in view. @type {(next: (span: Span) => Span | undefined) => () => void} */
    const move = (next) => () => this.moveTo(this.selected ? next(this.selected) : nearest(spans.levels[0], view.from));
    const across = (/** @type {number} */ by) => move((span) => {
      const level = spans.levels[span.level.index + by];
      return level && nearest(level, Math.max(span.start, view.from));
    });
    const zoom = (/** @type {number} */ factor) => () => {
      const middle = this.selected ? (this.selected.start + this.selected.end) / 2 : NaN;
      view.zoom(factor, view.from < middle && middle < view.to ? middle : view.from + view.length / 2);
    };
    onKeys(view.box, {
      ArrowLeft: move((span) => span.level.spans[span.index - 1]),
      ArrowRight: move((span) => span.level.spans[span.index + 1]),
      ArrowUp: across(-1),
      ArrowDown: across(1),
      "Shift+ArrowLeft": () => view.pan(-80),
      "Shift+ArrowRight": () => view.pan(80),
      "[": () => this.stepAlike(-1),
      "]": () => this.stepAlike(1),
      g: () => {
        const call = this.selected ? spans.ofCall(this.selected) : [];
        if (this.selected && call.length > 1) this.visit(call[(call.indexOf(this.selected) + 1) % call.length]);
      },
      p: () => this.selected && this.togglePin(this.selected),
      Enter: () => this.zoomToSelected(),
      Escape: () => this.select(undefined),
      "+": zoom(0.5),
      "=": zoom(0.5),
      "-": zoom(2),
      0: () => view.showAll(),
    });
    find("#zoom-in").addEventListener("click", zoom(0.5));
    find("#zoom-out").addEventListener("click", zoom(2));
    find("#zoom-all").addEventListener("click", () => view.showAll());
  }
}
