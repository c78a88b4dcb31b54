//! One page that needs no network. The figures go in as JSON, and its script draws them as text.

mod chart;
mod subjects;
mod views;

use std::io::{self, Write};

use serde::Serialize;

use super::figures::Clock;
use super::headline::headline;
use super::json;
use super::names::Names;
use super::notes::{Remark, notes};
use super::tree::CallTree;
use crate::Report;
use subjects::{Subject, Subjects};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("script/data.js"),
    include_str!("script/dom.js"),
    include_str!("script/format.js"),
    include_str!("script/outline.js"),
    include_str!("script/table.js"),
    include_str!("script/histogram.js"),
    include_str!("script/details.js"),
    include_str!("script/spans.js"),
    include_str!("script/viewport.js"),
    include_str!("script/painter.js"),
    include_str!("script/inspector.js"),
    include_str!("script/timeline.js"),
    include_str!("script/main.js"),
);

/// `script/data.js` has the same types.
#[derive(Serialize)]
struct Data {
    headline: String,
    notes: Vec<Remark>,
    views: Vec<views::View>,
    tracks: Vec<chart::Track>,
    spans_left_out: u64,
    subjects: Vec<Subject>,
}

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let tree = CallTree::new(&report.tree, Clock::of(report));
    let names = Names::of(report);
    let mut subjects = Subjects::new(report, &names);
    let data = Data {
        headline: headline(report),
        notes: notes(report, &tree, &names),
        views: views::all(report, &tree, &names, &mut subjects),
        tracks: chart::tracks(report, &mut subjects),
        spans_left_out: report.timeline.as_ref().map_or(0, |timeline| timeline.left_out),
        subjects: subjects.into_list(),
    };
    // With no `<` in it, nothing that a user wrote can end the element that holds it.
    let data = json::text(&data)?.replace('<', "\\u003c");
    let page = PAGE.replace("/*style*/", STYLE).replace("/*script*/", SCRIPT);
    out.write_all(page.replace("/*data*/", &data).as_bytes())
}
