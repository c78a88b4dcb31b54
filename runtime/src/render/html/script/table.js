
// Draws an outline. Only the rows in view are elements, so a tree of any size scrolls alike.

const TABLE_ROW = 24;
const SPARE_ROWS = 12;
const LEAST_NAME_WIDTH = 180;
/** The end of a title that stays when the rest gives way. */
const TAIL_LETTERS = 14;

class TreeTable {
  box = find("#table-box");
  table = find("table");
  head = find("thead");
  body = find("tbody");
  /** The widths of the columns of figures, together. */
  figuresWidth = 0;

  /**
   * @param {Outline} outline
   * @param {(branch: Branch | undefined) => void} onSelect
   * @param {(branch: Branch) => void} onActivate
   */
  constructor(outline, onSelect, onActivate) {
    this.outline = outline;
    this.onSelect = onSelect;
    this.box.addEventListener("scroll", () => this.drawRows());
    addEventListener("resize", () => this.drawRows());
    this.body.addEventListener("click", (event) => {
      const target = /** @type {Element} */ (event.target);
      const line = target.closest("tr[id]");
      const isCopying = event.detail === 1 && getSelection()?.type === "Range";
      if (!line || isCopying) return;
      const branch = this.outline.branches[Number(line.id.replace("row-", ""))];
      const isOnTwisty = target.matches(".twisty");
      if (isOnTwisty) this.outline.setOpen([branch], !branch.isOpen);
      this.select(branch);
      // Rows are made anew, so no `dblclick` would reach one.
      if (event.detail === 2 && !isOnTwisty) onActivate(branch);
    });
    const page = () => Math.floor(this.box.clientHeight / TABLE_ROW) - 2;
    onKeys(this.table, {
      ArrowDown: () => this.step(1),
      ArrowUp: () => this.step(-1),
      PageDown: () => this.step(page()),
      PageUp: () => this.step(-page()),
      End: () => this.step(Infinity),
      Home: () => this.step(-Infinity),
      ArrowRight: () => this.unfoldOrEnter(),
      ArrowLeft: () => this.foldOrLeave(),
      Enter: () => this.outline.selected && onActivate(this.outline.selected),
    });
  }

  /** @param {Outline} outline */
  show(outline) {
    this.outline = outline;
    this.drawHeadings();
    this.select(outline.selected);
  }

  /** Selects and scrolls to it, or else its nearest caller that is shown, or the first match. @param {Branch | undefined} wanted */
  select(wanted) {
    const { shown } = this.outline;
    while (wanted && !shown.includes(wanted)) wanted = wanted.parent;
    const branch = wanted ?? shown.find((branch) => branch.isMatch) ?? shown.at(0);
    this.outline.selected = branch;
    this.drawRows();
    const top = branch ? shown.indexOf(branch) * TABLE_ROW : 0;
    const room = this.box.clientHeight - this.head.offsetHeight;
    this.box.scrollTop = Math.min(top, Math.max(this.box.scrollTop, top + TABLE_ROW - room));
    this.drawRows();
    this.onSelect(branch);
  }

  /** @param {number} rows */
  step(rows) {
    const { shown, selected } = this.outline;
    if (selected) this.select(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(selected) + rows))]);
  }

  unfoldOrEnter() {
    const { selected } = this.outline;
    if (!selected?.children.length) return;
    if (selected.isOpen) this.step(1); else this.setOpen([selected], true);
  }

  foldOrLeave() {
    const { selected } = this.outline;
    if (selected?.isOpen && selected.children.length > 0) this.setOpen([selected], false);
    else if (selected?.parent) this.select(selected.parent);
  }

  /** @param {Branch[]} branches @param {boolean} isOpen */
  setOpen(branches, isOpen) {
    this.outline.setOpen(branches, isOpen);
    this.select(this.outline.selected);
  }

  drawHeadings() {
    const { headings } = this.outline.view;
    const meanings = new Map();
    for (const term of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#columns dt"))) {
      const meaning = /** @type {HTMLElement} */ (term.nextElementSibling);
      term.hidden = meaning.hidden = !headings.includes(term.textContent);
      meanings.set(term.textContent, meaning.textContent);
    }
    const widths = this.columnWidths();
    this.figuresWidth = widths.reduce((sum, width) => sum + width, 0);
    this.table.style.minWidth = `${LEAST_NAME_WIDTH + this.figuresWidth}px`;
    const cells = headings.map((heading, column) => {
      const sort = () => {
        this.outline.sortBy(column);
        markOrder();
        this.box.scrollTop = 0;
        this.drawRows();
      };
      const cell = element("th", {}, button(heading, sort, meanings.has(heading) ? { title: meanings.get(heading) } : {}));
      if (column > 0) cell.style.width = `${widths[column - 1]}px`;
      return cell;
    });
    const markOrder = () => cells.forEach((cell, column) => {
      const { order } = this.outline;
      if (order?.column === column) cell.setAttribute("aria-sort", order.isAscending ? "ascending" : "descending");
      else cell.removeAttribute("aria-sort");
    });
    markOrder();
    this.head.replaceChildren(element("tr", {}, ...cells));
  }

  /** From all rows, so that scrolling moves no column. A heading may wrap. */
  columnWidths() {
    const { headings, rows } = this.outline.view;
    const pen = penOf(element("canvas", {}));
    const { fontSize, fontFamily } = getComputedStyle(this.table);
    const widest = (/** @type {Iterable<string>} */ texts, /** @type {string} */ weight) => {
      pen.font = `${weight} ${fontSize} ${fontFamily}`;
      return Math.max(0, ...[...texts].map((text) => pen.measureText(text).width));
    };
    const padding = innerWidth < 1500 ? 15 : 26;
    return headings.slice(1).map((heading, column) => {
      const shapes = new Set(rows.map((row) => row.cells[column].text.replace(/\d/g, "0")));
      return Math.ceil(Math.max(widest(shapes, "normal"), widest(heading.split(" "), "bold"))) + padding;
    });
  }

  drawRows() {
    const { shown, selected, view } = this.outline;
    const count = Math.ceil(innerHeight / TABLE_ROW) + 2 * SPARE_ROWS;
    const first = Math.max(0, Math.min(Math.floor(this.box.scrollTop / TABLE_ROW) - SPARE_ROWS, shown.length - count));
    const drawn = shown.slice(first, first + count);
    // Deep rows share the room for indenting, so that their names still show.
    const room = (this.table.clientWidth - this.figuresWidth) * 0.4;
    const indent = Math.min(16, room / Math.max(1, ...drawn.map((branch) => branch.row.depth)));
    const gap = (/** @type {number} */ rows) => element("tr", { "aria-hidden": true, style: `height: ${rows * TABLE_ROW}px` });
    const lines = drawn.map((branch, index) => this.line(branch, first + index, indent));
    this.body.replaceChildren(gap(first), ...lines, gap(shown.length - first - drawn.length));
    filled(this.table, { "aria-rowcount": shown.length + 1, "aria-activedescendant": selected ? `row-${selected.id}` : "" }, []);
    find("#no-rows").textContent = view.rows.length === 0 ? view.if_empty : shown.length === 0 ? "Nothing matches." : "";
  }

  /** @param {Branch} branch @param {number} place @param {number} indent */
  line(branch, place, indent) {
    const { row } = branch;
    const letters = [...row.title];
    const name = element("div", { class: "name", title: `${row.title}\n${row.rates}`.trim(), style: `padding-left: ${indent * row.depth}px` },
      element("span", { class: "twisty" }),
      element("span", { class: "head" }, letters.slice(0, -TAIL_LETTERS).join("")),
      element("span", { class: "tail" }, letters.slice(-TAIL_LETTERS).join("")),
      element("span", { class: "rates" }, row.rates));
    const cells = row.cells.map(({ text, value }, column) => {
      const isShare = this.outline.view.headings[column + 1] === "share";
      return element("td", isShare ? { class: "share", style: `--share: ${100 * (value ?? 0)}%` } : {}, text);
    });
    return element("tr", {
      id: `row-${branch.id}`,
      class: branch.isMatch ? "match" : row.is_part ? "part" : branch.leadsToMatch ? "context" : "",
      style: `height: ${TABLE_ROW}px`,
      "aria-level": row.depth + 1,
      "aria-rowindex": place + 2,
      "aria-selected": branch === this.outline.selected,
      ...(branch.children.length > 0 && { "aria-expanded": branch.isOpen }),
    }, element("td", {}, name), ...cells);
  }
}
