
// Fills the page in, and joins the table to the timeline.

const searchBox = /** @type {HTMLInputElement} */ (find("#search"));
const outlines = data.views.map((view) => new Outline(view));
const viewButtons = outlines.map((outline) => button(outline.view.name, () => showView(outline)));

find("#timeline").hidden = data.tracks.length === 0;
find("#no-timeline").hidden = data.tracks.length > 0;
const timeline = data.tracks.length > 0 ? new Timeline(data.tracks, showRowOf) : undefined;
const table = new TreeTable(outlines[0], (branch) => showDetails(branch?.row, timeline), visitSlowest);

/** @param {Outline} outline */
function showView(outline) {
  viewButtons.forEach((made, index) => made.setAttribute("aria-pressed", String(outlines[index] === outline)));
  applySearch(outline);
  table.show(outline);
}

/** Selects the first match, unless a match is selected. @param {Outline} outline */
function applySearch(outline) {
  const query = searchBox.value.trim();
  outline.search(query);
  timeline?.search(query);
  const matches = outline.branches.filter((branch) => branch.isMatch).length;
  find("#matches").textContent = query === "" ? "" : counted(matches, "match", "matches");
  if (query !== "" && !outline.selected?.isMatch) outline.selected = undefined;
}

/** @param {Branch} branch */
function visitSlowest({ row }) {
  const slowest = row.subject === null ? undefined : timeline?.spans.slowest(row.subject);
  if (slowest) timeline?.visit(slowest);
}

/** A function's row is in the call tree, and a kernel's in its ranking. @param {number} subject */
function showRowOf(subject) {
  for (const outline of outlines) {
    const branch = outline.branches.find(({ row }) => row.subject === subject && !row.is_part);
    if (!branch) continue;
    searchBox.value = "";
    outline.search("");
    outline.openTo(branch);
    outline.selected = branch;
    showView(outline);
    table.table.focus({ preventScroll: true });
    find("#figures").scrollIntoView({ block: "nearest" });
    return;
  }
}

document.title = `gpu-timed: ${data.headline}`;
find("#headline").append(data.headline);
for (const note of data.notes) find(note.is_warning ? "#warnings" : "#notes").append(element("li", {}, note.text));
if (data.spans_left_out > 0) find("#timeline-cut").append(`Cut off: ${counted(data.spans_left_out, "later span")} did not fit.`);
find("#views").append(...viewButtons);
find("#unfold-all").addEventListener("click", () => table.setOpen(table.outline.branches, true));
find("#fold-all").addEventListener("click", () => table.setOpen(table.outline.branches, false));
searchBox.addEventListener("input", () => {
  applySearch(table.outline);
  table.select(table.outline.selected);
});
onKeys(searchBox, { ArrowDown: () => table.table.focus(), Enter: () => table.table.focus() });
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === searchBox) return;
  event.preventDefault();
  searchBox.focus();
});
addEventListener("hashchange", () => timeline?.restoreMarks());
showView(outlines[0]);
timeline?.restoreMarks();
