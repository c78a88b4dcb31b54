//! One page that needs no network. The figures go in as JSON, and its script draws them as text.

use std::io::{self, Write};

use serde::Serialize;

use super::figures::Clock;
use super::headline::headline;
use super::names::{self, Names};
use super::notes::{Remark, notes};
use super::table::{Cell, Kind, Row, Table};
use super::tracks::{self, Lane, What};
use super::tree::CallTree;
use super::{json, text, units};
use crate::Report;
use crate::report::{Function, Stats, Timeline};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("page.js"),
    include_str!("table.js"),
    include_str!("distribution.js"),
    include_str!("gantt.js"),
);

#[derive(Serialize)]
struct Data<'a> {
    headline: String,
    headings: &'a [String],
    rows: Vec<TableRow<'a>>,
    notes: Vec<Remark>,
    /// The names of the tree's nodes, then those of the kernels.
    titles: Vec<String>,
    lanes: Vec<ChartLane>,
}

#[derive(Serialize)]
struct TableRow<'a> {
    depth: usize,
    title: &'a str,
    cells: &'a [Cell],
    rates: &'a str,
    details: Option<Details>,
}

#[derive(Serialize)]
struct Details {
    name: String,
    facts: Vec<String>,
    charts: Vec<Chart>,
}

/// A distribution on one clock.
#[derive(Serialize)]
struct Chart {
    clock: &'static str,
    steady: Option<Series>,
    warmup: Option<Series>,
}

#[derive(Serialize)]
struct Series {
    caption: String,
    /// Times with their counts.
    bins: Vec<(u64, u64)>,
}

#[derive(Serialize)]
struct ChartLane {
    group: String,
    name: String,
    /// The slices at each depth.
    levels: Vec<Vec<ChartSlice>>,
}

/// Start, length, index in `titles`, 1 for warm-up, and a number that a call's spans share, or 0.
type ChartSlice = [u64; 5];

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let tree = CallTree::new(&report.tree, Clock::of(report));
    let names = Names::of(report);
    let table = Table::new(&tree, &names);
    let empty = Timeline::default();
    let timeline = report.timeline.as_ref().unwrap_or(&empty);
    let node_titles = report.tree.iter().map(|node| names.title(&node.function));
    let data = Data {
        headline: headline(report),
        headings: &table.headings,
        rows: table.rows.iter().map(|row| table_row(report, row)).collect(),
        notes: notes(report, &tree, &names),
        titles: node_titles
            .chain(timeline.kernel_names.iter().map(|name| text::plain(name)))
            .collect(),
        lanes: tracks::lanes(timeline)
            .into_iter()
            .map(|lane| chart_lane(report, timeline, lane))
            .collect(),
    };
    // With no `<` in it, nothing that a user wrote can end the element that holds it.
    let data = json::text(&data)?.replace('<', "\\u003c");
    let page = PAGE.replace("/*style*/", STYLE).replace("/*script*/", SCRIPT);
    out.write_all(page.replace("/*data*/", &data).as_bytes())
}

fn table_row<'a>(report: &Report, row: &'a Row) -> TableRow<'a> {
    let details = match row.kind {
        Kind::Function(node) => Some(details(&report.tree[node].function)),
        Kind::SelfTime | Kind::Kernel => None,
    };
    TableRow { depth: row.depth, title: &row.title, cells: &row.cells, rates: &row.rates, details }
}

fn details(function: &Function) -> Details {
    let streams = function.streams.iter().map(|stream| text::plain(&stream.to_string()));
    let unmeasured = (function.unmeasured.iter()).map(|(reason, &calls)| {
        format!("{}: {}", reason.key().replace('_', " "), units::counted(calls, "call"))
    });
    let lower_bounds = function.lower_bounds.values().max();
    let lower_bounds =
        lower_bounds.map(|&calls| format!("lower bound: {}", units::counted(calls, "call")));
    let charts = [Clock::Gpu, Clock::Host].map(|clock| Chart {
        clock: clock.name(),
        steady: clock.stats(function).map(series),
        warmup: clock.warmup_stats(function).map(series),
    });
    Details {
        name: names::full_title(function),
        facts: streams.chain(unmeasured).chain(lower_bounds).collect(),
        charts: charts
            .into_iter()
            .filter(|chart| chart.steady.is_some() || chart.warmup.is_some())
            .collect(),
    }
}

fn series(stats: &Stats) -> Series {
    let times = [("min", stats.min), ("p50", stats.p50), ("p99", stats.p99), ("max", stats.max)];
    let times = times.map(|(name, time)| format!("{name} {}", units::time(time)));
    Series {
        caption: format!("{}: {}", units::counted(stats.count, "call"), times.join(", ")),
        bins: stats.sketch.bins().collect(),
    }
}

fn chart_lane(report: &Report, timeline: &Timeline, lane: Lane) -> ChartLane {
    let mut levels: Vec<Vec<ChartSlice>> = Vec::new();
    for slice in lane.slices {
        let (title, warmup, link) = match slice.what {
            What::Call(index) => {
                (timeline.calls[index].node, timeline.calls[index].warmup, index + 1)
            }
            What::Kernel(name) => (report.tree.len() + name, false, 0),
        };
        if levels.len() <= slice.depth {
            levels.push(Vec::new());
        }
        let length = slice.end.since(slice.start);
        levels[slice.depth].push([
            slice.start.0,
            length.0,
            title as u64,
            warmup.into(),
            link as u64,
        ]);
    }
    ChartLane { group: tracks::group_name(report, lane.device), name: lane.name, levels }
}
