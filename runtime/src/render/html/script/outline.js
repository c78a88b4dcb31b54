
// Which rows of a view are shown, and in what order: folding, searching and sorting.

/**
 * @typedef {object} Branch
 * @property {number} id
 * @property {Row} row
 * @property {Branch | undefined} parent
 * @property {Branch[]} children
 * @property {boolean} isOpen
 * @property {boolean} isMatch
 * @property {boolean} leadsToMatch
 */

/** A tree starts with as many of its heaviest branches open as fit in this many rows. */
const ROWS_AT_FIRST = 60;

class Outline {
  /** In the order given, so parents come first. @type {Branch[]} */
  branches = [];
  /** @type {Branch[]} */
  roots = [];
  /** @type {Branch[]} */
  shown = [];
  /** @type {Branch | undefined} */
  selected;
  /** @type {{ column: number, isAscending: boolean } | undefined} */
  order;
  query = "";
  /** What was open before the search. @type {boolean[]} */
  wasOpen = [];

  /** @param {View} view */
  constructor(view) {
    this.view = view;
    /** @type {Branch[]} */
    const above = [];
    view.rows.forEach((row, id) => {
      const parent = above[row.depth - 1];
      const branch = { id, row, parent, children: [], isOpen: false, isMatch: false, leadsToMatch: false };
      (parent?.children ?? this.roots).push(branch);
      this.branches.push(branch);
      above[row.depth] = branch;
    });
    if (!view.is_ranking) this.openHeaviest();
    this.selected = this.roots[0];
    this.list();
  }

  openHeaviest() {
    const column = this.view.headings.indexOf("share") - 1;
    const share = (/** @type {Branch} */ branch) => branch.row.cells[column].value ?? 0;
    const onlyRoot = this.roots.length === 1 ? this.roots[0] : undefined;
    let [room, candidates] = [ROWS_AT_FIRST - this.roots.length, [...this.roots]];
    for (let next; (next = candidates.shift());) {
      if (next.children.length > room && next !== onlyRoot) continue;
      next.isOpen = true;
      room -= next.children.length;
      if (room <= 0) break;
      candidates = [...candidates, ...next.children].sort((a, b) => share(b) - share(a));
    }
  }

  /** A search shows its matches, the way to them, and whatever is unfolded beneath them. */
  list() {
    this.shown = [];
    const add = (/** @type {Branch[]} */ siblings, /** @type {boolean} */ showsAll) => {
      for (const branch of siblings) {
        if (!showsAll && !branch.isMatch && !branch.leadsToMatch) continue;
        this.shown.push(branch);
        if (branch.isOpen) add(branch.children, showsAll || branch.isMatch);
      }
    };
    add(this.roots, this.query === "");
  }

  /** @param {string} query */
  search(query) {
    if (query === this.query) return;
    if (this.query === "") this.wasOpen = this.branches.map((branch) => branch.isOpen);
    this.query = query;
    const matches = matcher(query);
    for (const branch of [...this.branches].reverse()) {
      const { title, subject, is_part } = branch.row;
      const fullName = is_part || subject === null ? "" : searchedText(data.subjects[subject]);
      const isBreakdown = this.view.is_ranking && is_part;
      branch.isMatch = query !== "" && !isBreakdown && matches(`${title} ${fullName}`);
      branch.leadsToMatch = branch.children.some((child) => child.isMatch || child.leadsToMatch);
      branch.isOpen = query === "" ? this.wasOpen[branch.id] : branch.leadsToMatch;
    }
    if (query === "" && this.selected) this.openTo(this.selected); else this.list();
  }

  /** Sorts siblings, so every row stays under its caller. Rows with no value come last. @param {number} column */
  sortBy(column) {
    const isAscending = this.order?.column === column ? !this.order.isAscending : column === 0;
    this.order = { column, isAscending };
    const sign = isAscending ? 1 : -1;
    const collator = new Intl.Collator("en", { numeric: true });
    /** @type {(a: Branch, b: Branch) => number} */
    const compare = ({ row: a }, { row: b }) => {
      if (column === 0) return sign * collator.compare(a.title, b.title);
      const [first, second] = [a.cells[column - 1].value, b.cells[column - 1].value];
      return first === null || second === null ? Number(first === null) - Number(second === null) : sign * (first - second);
    };
    this.roots.sort(compare);
    for (const branch of this.branches) branch.children.sort(compare);
    this.list();
  }

  /** @param {Branch[]} branches @param {boolean} isOpen */
  setOpen(branches, isOpen) {
    for (const branch of branches) branch.isOpen = isOpen;
    this.list();
  }

  /** @param {Branch} branch */
  openTo(branch) {
    for (let above = branch.parent; above; above = above.parent) above.isOpen = true;
    this.list();
  }
}
