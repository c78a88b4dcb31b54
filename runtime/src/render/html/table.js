
// The call tree. Sorting reorders siblings, so every row stays under its caller.

function buildTable() {
  const root = { children: [] };
  const callers = [root];
  for (const row of data.rows) {
    const node = { row, children: [], line: tableLine(row), panel: null };
    if (row.details) node.line.addEventListener("click", () => toggleDetails(node));
    callers[row.depth].children.push(node);
    callers[row.depth + 1] = node;
  }

  const headings = ["function", ...data.headings].map((text) => element("th", "", element("button", "", text)));
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const [first, second] = column === 0 ? ["ascending", "descending"] : ["descending", "ascending"];
    const order = heading.getAttribute("aria-sort") === first ? second : first;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    showRows(root, rowOrder(column, order === "ascending" ? 1 : -1));
  }));
  find("thead").append(element("tr", "", ...headings));
  showRows(root, () => 0);
  if (root.children.length > 0) toggleDetails(root.children[0]);
}

function tableLine(row) {
  const name = element("td", "", row.details ? element("button", "", row.title) : row.title);
  name.style.paddingLeft = `${0.6 + 1.2 * Math.min(row.depth, 20)}rem`;
  if (row.rates) name.append(element("span", "rates", row.rates));
  const cells = row.cells.map(({ text, value }, column) => {
    const isShare = data.headings[column] === "share";
    const cell = element("td", isShare ? "share" : "", text);
    if (isShare) cell.style.setProperty("--share", `${100 * value}%`);
    return cell;
  });
  return element("tr", row.details ? "function" : "part", name, ...cells);
}

/** Rows with no value come last in both directions. */
function rowOrder(column, sign) {
  if (column === 0) return (a, b) => sign * a.row.title.localeCompare(b.row.title);
  const value = (node) => node.row.cells[column - 1].value;
  return (a, b) => (value(a) === null) - (value(b) === null) || sign * (value(a) - value(b));
}

function showRows(root, order) {
  const lines = document.createDocumentFragment();
  const addChildren = (parent) => {
    for (const node of parent.children.sort(order)) {
      lines.append(node.line, ...(node.panel ? [node.panel] : []));
      addChildren(node);
    }
  };
  addChildren(root);
  find("tbody").replaceChildren(lines);
}

function toggleDetails(node) {
  node.line.querySelector("button").setAttribute("aria-expanded", !node.panel);
  if (node.panel) {
    node.panel.remove();
    node.panel = null;
    return;
  }
  const { name, facts, charts } = node.row.details;
  const cell = element("td", "",
    element("div", "facts", [name, ...facts].join(" · ")),
    element("div", "charts", ...charts.map(distribution)));
  cell.colSpan = data.headings.length + 1;
  node.panel = element("tr", "details", cell);
  node.line.after(node.panel);
}

buildTable();
