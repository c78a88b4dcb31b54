//! The summary as Markdown, for a pull request or a CI job's page.

use std::io::{self, Write};

use super::figures::Clock;
use super::headline::headline;
use super::names::Names;
use super::notes::notes;
use super::table::Table;
use super::tree::CallTree;
use crate::Report;

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let tree = CallTree::new(&report.tree, Clock::of(report));
    let names = Names::of(report);
    let table = Table::new(&tree, &names).with_shares_of_peak(report, &tree);
    writeln!(out, "**gpu-timed:** {}\n", prose(&headline(report)))?;

    if !table.rows.is_empty() {
        let has_rates = table.rows.iter().any(|row| !row.rates.is_empty());
        let mut headings = vec!["function"];
        headings.extend(table.headings.iter().map(String::as_str));
        headings.extend(has_rates.then_some("throughput"));
        out.write_all(header(&headings).as_bytes())?;
        for (row, guide) in table.rows.iter().zip(table.guides()) {
            // Ordinary spaces would collapse, and take the indentation with them.
            let mut cells = vec![guide.concat().replace(' ', "\u{a0}") + &code(&row.title)];
            cells.extend(row.cells.iter().map(|cell| prose(&cell.text)));
            cells.extend(has_rates.then(|| row.rates.clone()));
            out.write_all(line(&cells).as_bytes())?;
        }
        writeln!(out)?;
    }
    for note in notes(report, &tree, &names) {
        writeln!(out, "- {}", prose(&note.text))?;
    }
    Ok(())
}

/// The top of a table whose first column is text, and the others figures.
pub(crate) fn header(headings: &[&str]) -> String {
    format!("| {} |\n|:--|{}\n", headings.join(" | "), "--:|".repeat(headings.len() - 1))
}

/// A row of a table, from cells that are Markdown already.
pub(crate) fn line(cells: &[String]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

/// One line of `text` as a code span for a table cell, in which nothing is a link or a mention.
pub(crate) fn code(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let gap = if longest_run > 0 || text.is_empty() { " " } else { "" };
    // Parsers disagree on a backslash before an escaped bar, so a space parts the two.
    let text = text.replace("\\|", "\\ |").replace('|', "\\|");
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// One line of `text` with no markup in it.
pub(crate) fn prose(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\`*_[]<>|~&#$!@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
