//! The rows and cells of the call tree, shared by the terminal, Markdown and HTML.

use std::cmp::Reverse;

use serde::Serialize;

use super::figures::{self, Clock, Total, Trust};
use super::names::Names;
use super::tree::CallTree;
use super::{bandwidth, kernel_names, units};
use crate::Report;
use crate::report::{Kernel, Nanos};

/// The kernels of a function that get a row each. The rest share one.
const MOST_KERNELS: usize = 10;
/// What a line has left for a kernel's name at the deepest indent.
pub(super) const KERNEL_COLUMNS: usize = 68;

pub(super) struct Table {
    /// The titles of the columns after the name.
    pub(super) headings: Vec<String>,
    pub(super) rows: Vec<Row>,
}

pub(super) struct Row {
    pub(super) kind: Kind,
    pub(super) depth: usize,
    pub(super) title: String,
    /// One for each heading.
    pub(super) cells: Vec<Cell>,
    /// Bytes and operations per second, if given.
    pub(super) rates: String,
    /// A kernel's name in full.
    pub(super) kernel: Option<String>,
}

impl Row {
    /// The nanoseconds in its column of totals.
    pub(super) fn total(&self) -> Option<f64> {
        self.cells[1].value
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// With its index in the tree.
    Function(usize),
    SelfTime,
    Kernel,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Cell {
    pub(super) text: String,
    /// What to sort by.
    pub(super) value: Option<f64>,
}

impl Cell {
    pub(super) fn of(value: Option<f64>, text: impl FnOnce(f64) -> String) -> Self {
        Self { text: value.map_or_else(|| "-".to_owned(), text), value }
    }

    pub(super) fn count(count: u64, trust: Trust) -> Self {
        Self::of(Some(count as f64), |_| format!("{}{}", trust.mark(), units::count(count)))
    }

    pub(super) fn total(total: Total) -> Self {
        Self::of(Some(total.time.0 as f64), |_| total.text())
    }

    pub(super) fn time(time: Option<Nanos>) -> Self {
        Self::of(time.map(|time| time.0 as f64), units::mean)
    }
}

impl Table {
    pub(super) fn new(tree: &CallTree<'_>, names: &Names<'_>) -> Self {
        let mut headings = match tree.clock {
            Clock::Gpu => {
                vec!["calls", "gpu total", "share", "mean", "p50", "p99", "busy", "host mean"]
            }
            Clock::Host => {
                vec!["calls", "host total", "share", "host mean", "host p50", "host p99"]
            }
        };
        let mut rows = Vec::new();
        // A node's self time and kernels come after everything that it calls.
        let mut open: Vec<usize> = Vec::new();
        for next in tree.walk().map(Some).chain([None]) {
            while open.len() > next.map_or(0, |(_, depth)| depth) {
                let depth = open.len();
                rows.extend(open.pop().into_iter().flat_map(|node| own_rows(tree, node, depth)));
            }
            if let Some((node, depth)) = next {
                rows.push(function_row(tree, names, node, depth));
                open.push(node);
            }
        }
        title_kernels(&mut rows);
        for row in &mut rows {
            row.cells.resize(headings.len(), Cell::default());
        }
        if let Some(busy) = headings.iter().position(|&heading| heading == "busy")
            && rows.iter().all(|row| row.cells[busy].value.is_none())
        {
            headings.remove(busy);
            for row in &mut rows {
                row.cells.remove(busy);
            }
        }
        Self { headings: headings.into_iter().map(str::to_owned).collect(), rows }
    }

    /// Sets each rate of bytes against the peak of the GPU in `report`, where that applies.
    pub(super) fn with_shares_of_peak(mut self, report: &Report, tree: &CallTree<'_>) -> Self {
        for row in &mut self.rows {
            if let Kind::Function(node) = row.kind {
                let share = bandwidth::share_of_peak(report, tree, node);
                row.rates = units::rates(&tree.nodes[node].function, share);
            }
        }
        self
    }

    /// The lines that lead to each row, one piece for each level, such as `│  ` and `├─ `.
    pub(super) fn guides(&self) -> Vec<Vec<&'static str>> {
        // From the bottom up, it is known at which depths a sibling is still to come.
        let mut continues: Vec<bool> = Vec::new();
        let mut guides = Vec::with_capacity(self.rows.len());
        for row in self.rows.iter().rev() {
            continues.resize(row.depth + 1, false);
            let pieces =
                (1..=row.depth).map(|level| match (level == row.depth, continues[level]) {
                    (true, true) => "├─ ",
                    (true, false) => "└─ ",
                    (false, true) => "│  ",
                    (false, false) => "   ",
                });
            guides.push(pieces.collect());
            continues[row.depth] = true;
        }
        guides.reverse();
        guides
    }
}

fn function_row(tree: &CallTree<'_>, names: &Names<'_>, node: usize, depth: usize) -> Row {
    let function = &tree.nodes[node].function;
    let stats = tree.clock.shown_stats(function);
    let mut title = names.title(function);
    let mut cells = if figures::is_all_warmup(function) {
        title.push_str(" (warm-up)");
        vec![
            Cell::count(function.warmup_calls, Trust::Exact),
            Cell::time(stats.map(|stats| stats.total)),
            Cell::time(None),
        ]
    } else {
        let total = tree.clock.total(function);
        vec![
            Cell::count(figures::steady_calls(function), Trust::Exact),
            total.map_or(Cell::time(None), Cell::total),
            Cell::of(total.and_then(|total| tree.share(total.time)), units::percent),
        ]
    };
    cells.extend([
        Cell::of(stats.map(|stats| stats.mean), units::mean),
        Cell::time(stats.map(|stats| stats.p50)),
        Cell::time(stats.map(|stats| stats.p99)),
    ]);
    if tree.clock == Clock::Gpu {
        cells.extend([
            Cell::of(figures::busy(function), units::percent),
            Cell::of(Clock::Host.shown_stats(function).map(|stats| stats.mean), units::mean),
        ]);
    }
    Row {
        kind: Kind::Function(node),
        depth,
        title,
        cells,
        rates: units::rates(function, None),
        kernel: None,
    }
}

/// The node's self time, with its kernels beneath.
fn own_rows(tree: &CallTree<'_>, node: usize, mut depth: usize) -> Vec<Row> {
    let row = |kind, depth, title, calls: Option<u64>, time: Nanos, trust| {
        let mut cells = vec![
            calls.map(|calls| Cell::count(calls, trust)).unwrap_or_default(),
            Cell::total(Total { time, trust }),
            Cell::of(tree.share(time), units::percent),
        ];
        cells.extend(calls.map(|calls| Cell::time(time.0.checked_div(calls).map(Nanos))));
        Row { kind, depth, title, cells, rates: String::new(), kernel: None }
    };
    let mut rows = Vec::new();
    if let Some(Total { time, trust }) = tree.self_time(node) {
        rows.push(row(Kind::SelfTime, depth, "(self)".to_owned(), None, time, trust));
        depth += 1;
    }
    if tree.clock == Clock::Gpu {
        let (kernels, trust) = figures::kernels(&tree.nodes[node].function);
        rows.extend(heaviest(kernels).into_iter().map(|kernel| {
            row(Kind::Kernel, depth, kernel.name, Some(kernel.calls), kernel.total_ns, trust)
        }));
    }
    rows
}

/// Names are shortened together, so that a kernel reads the same under every function.
fn title_kernels(rows: &mut [Row]) {
    let kernels: Vec<&mut Row> = rows.iter_mut().filter(|row| row.kind == Kind::Kernel).collect();
    let names: Vec<&str> = kernels.iter().map(|row| row.title.as_str()).collect();
    let short = kernel_names::shorten(&names, KERNEL_COLUMNS);
    for (row, name) in kernels.into_iter().zip(short) {
        row.kernel = Some(std::mem::replace(&mut row.title, format!("· {name}")));
    }
}

fn heaviest(mut kernels: Vec<Kernel>) -> Vec<Kernel> {
    kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
    if kernels.len() > MOST_KERNELS + 1 {
        let rest = kernels.split_off(MOST_KERNELS);
        kernels.push(Kernel {
            name: format!("({} more kernels)", units::count(rest.len() as u64)),
            calls: rest.iter().fold(0, |sum, kernel| kernel.calls.saturating_add(sum)),
            total_ns: rest.iter().map(|kernel| kernel.total_ns).sum(),
        });
    }
    kernels
}
