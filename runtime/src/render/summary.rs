//! The summary for a terminal.

use std::fmt;

use super::figures::Clock;
use super::headline::headline;
use super::names::Names;
use super::notes::notes;
use super::table::{Kind, Row, Table};
use super::text::{self, COLUMNS};
use super::tree::CallTree;
use super::{heaviest_rows, units};
use crate::Report;

/// The levels of the tree that are drawn. Deeper rows give their depth as a number.
const MOST_LEVELS: usize = 10;
/// A function's name takes up to about three lines, and a kernel's one.
const LONGEST_TITLE: usize = 200;
const HOW_TO_SEE_ALL: &str = "set GPU_TIMED_OUTPUT=all.txt, or give gpu-timed -o all.txt";

const BOLD: &str = "1";
const DIM: &str = "2";
const YELLOW: &str = "33";

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&summary(self, false))
    }
}

/// The call tree's heaviest rows and the notes, within 100 columns. Every line ends in a newline.
pub(crate) fn summary(report: &Report, colour: bool) -> String {
    write(report, colour, Rows::Heaviest)
}

/// The summary with every row, for a file.
pub(super) fn unfolded(report: &Report) -> String {
    write(report, false, Rows::All)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rows {
    Heaviest,
    All,
}

fn write(report: &Report, colour: bool, rows: Rows) -> String {
    let tree = CallTree::new(&report.tree, Clock::of(report));
    let names = Names::of(report);
    let mut page = Page { text: String::new(), colour };
    page.paragraph(BOLD, &format!("gpu-timed: {}", headline(report)));
    if !report.tree.is_empty() {
        page.end_line();
        let mut table = Table::new(&tree, &names).with_shares_of_peak(report, &tree);
        let left_out = if rows == Rows::All { 0 } else { heaviest_rows::fold(&mut table, &tree) };
        page.table(&table);
        if left_out > 0 {
            let rows = units::counted(left_out as u64, "row");
            page.paragraph(DIM, &format!("{rows} left out; to see all, {HOW_TO_SEE_ALL}"));
        }
    }
    let notes = notes(report, &tree, &names);
    if !notes.is_empty() {
        page.end_line();
    }
    for note in notes {
        page.paragraph(if note.is_warning { YELLOW } else { "" }, &note.text);
    }
    page.text
}

struct Page {
    text: String,
    colour: bool,
}

impl Page {
    fn push(&mut self, style: &str, text: &str) {
        if self.colour && !style.is_empty() && !text.is_empty() {
            self.text.extend(["\x1b[", style, "m", text, "\x1b[0m"]);
        } else {
            self.text.push_str(text);
        }
    }

    fn end_line(&mut self) {
        self.text.push('\n');
    }

    fn paragraph(&mut self, style: &str, text: &str) {
        for line in text::wrap(text, COLUMNS) {
            self.push(style, &line);
            self.end_line();
        }
    }

    fn table(&mut self, table: &Table) {
        let guides: Vec<String> = table.guides().iter().map(|pieces| bounded(pieces)).collect();
        let layout = Layout::new(table, &guides);
        self.push(BOLD, &layout.line("function", 0, table.headings.iter()));
        self.end_line();
        for (index, (row, guide)) in table.rows.iter().zip(&guides).enumerate() {
            let has_children = table.rows.get(index + 1).is_some_and(|next| next.depth > row.depth);
            self.row(&layout, row, guide, has_children);
        }
    }

    fn row(&mut self, layout: &Layout, row: &Row, guide: &str, has_children: bool) {
        let style = if matches!(row.kind, Kind::Function(_)) { "" } else { DIM };
        let indent = text::width(guide);
        let below = guide.replace("├─", "│ ").replace("└─", "  ");
        let stem = format!("{below}{}", if has_children { "│" } else { " " });
        let cells = row.cells.iter().map(|cell| &cell.text);
        if indent + text::width(&row.title) <= layout.name {
            self.guided(guide, style, &layout.line(&row.title, indent, cells));
        } else {
            // A long name gets lines of its own, so that no figure has to give way.
            let room = COLUMNS - indent;
            let longest = if row.kind == Kind::Kernel { room } else { LONGEST_TITLE };
            for (number, line) in
                text::wrap(&text::clip(&row.title, longest), room).iter().enumerate()
            {
                self.guided(if number == 0 { guide } else { &below }, style, line);
            }
            let stem: String = stem.chars().take(layout.name).collect();
            self.guided(&stem, style, &layout.line("", text::width(&stem), cells));
        }
        if !row.rates.is_empty() {
            self.guided(&stem, "", &text::clip(&format!("  {}", row.rates), COLUMNS - indent - 1));
        }
    }

    fn guided(&mut self, guide: &str, style: &str, text: &str) {
        self.push(DIM, guide);
        self.push(style, text);
        self.end_line();
    }
}

fn bounded(pieces: &[&str]) -> String {
    match pieces {
        [.., last] if pieces.len() > MOST_LEVELS => {
            format!(
                "{}{:>5} {last}",
                pieces[..MOST_LEVELS - 3].concat(),
                format!("({})", pieces.len())
            )
        }
        _ => pieces.concat(),
    }
}

/// The widths of the columns.
struct Layout {
    name: usize,
    /// Each with the gap before it.
    cells: Vec<usize>,
}

impl Layout {
    fn new(table: &Table, guides: &[String]) -> Self {
        let widest = |(column, heading): (usize, &String)| {
            let cells = table.rows.iter().map(|row| text::width(&row.cells[column].text));
            cells.fold(heading.len(), usize::max) + 2
        };
        let cells: Vec<usize> = table.headings.iter().enumerate().map(widest).collect();
        let room = COLUMNS.saturating_sub(cells.iter().sum());
        let names = table
            .rows
            .iter()
            .zip(guides)
            .map(|(row, guide)| text::width(guide) + text::width(&row.title));
        Self {
            name: names.filter(|&width| width <= room).fold("function".len(), usize::max),
            cells,
        }
    }

    /// `name`, which starts at column `indent`, and the cells.
    fn line<'a>(
        &self,
        name: &str,
        indent: usize,
        cells: impl Iterator<Item = &'a String>,
    ) -> String {
        let mut line = name.to_owned();
        let mut padding = self.name.saturating_sub(indent + text::width(name));
        for (cell, width) in cells.zip(&self.cells) {
            line.extend([&" ".repeat(padding + width - text::width(cell)), cell.as_str()]);
            padding = 0;
        }
        line.truncate(line.trim_end().len());
        line
    }
}
