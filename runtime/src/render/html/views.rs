//! The page's tables: the call tree, and the same time ranked by function and by kernel.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::subjects::Subjects;
use crate::Report;
use crate::render::figures::{self, Clock, Total, Trust};
use crate::render::names::Names;
use crate::render::table::{Cell, Kind, Table};
use crate::render::tree::CallTree;
use crate::render::units;
use crate::report::{Function, Nanos, Reason};

#[derive(Serialize)]
pub(super) struct View {
    name: &'static str,
    /// The first is that of the titles.
    headings: Vec<String>,
    rows: Vec<Row>,
    /// Whether the rows beneath an entry only break it down, and so start folded.
    is_ranking: bool,
    if_empty: &'static str,
}

#[derive(Default, Serialize)]
struct Row {
    depth: usize,
    title: String,
    cells: Vec<Cell>,
    rates: String,
    subject: Option<usize>,
    /// Whether it is a part of the row above, and not something in its own right.
    is_part: bool,
}

pub(super) fn all(
    report: &Report,
    tree: &CallTree<'_>,
    names: &Names<'_>,
    subjects: &mut Subjects<'_>,
) -> Vec<View> {
    // This comes first, since the call tree's rows find their kernels among its subjects.
    let kernels = (tree.clock == Clock::Gpu).then(|| by_kernel(tree, subjects));
    let views = [call_tree(report, tree, names, subjects), by_self_time(report, tree, subjects)];
    views.into_iter().chain(kernels).collect()
}

fn call_tree(
    report: &Report,
    tree: &CallTree<'_>,
    names: &Names<'_>,
    subjects: &Subjects<'_>,
) -> View {
    let table = Table::new(tree, names).with_shares_of_peak(report, tree);
    let mut above: Vec<Option<usize>> = Vec::new();
    let rows = table.rows.into_iter().map(|row| {
        above.truncate(row.depth);
        let subject = match row.kind {
            Kind::Function(node) => Some(node),
            Kind::SelfTime => above.last().copied().flatten(),
            Kind::Kernel => row.kernel.and_then(|name| subjects.known_kernel(&name)),
        };
        above.push(subject);
        let is_part = !matches!(row.kind, Kind::Function(_));
        Row {
            depth: row.depth,
            title: row.title,
            cells: row.cells,
            rates: row.rates,
            subject,
            is_part,
        }
    });
    View {
        name: "Call tree",
        rows: rows.collect(),
        headings: ["function".to_owned()].into_iter().chain(table.headings).collect(),
        is_ranking: false,
        if_empty: "No timed function was called.",
    }
}

/// What one node of the tree adds to an entry of a ranking.
struct Part {
    node: usize,
    calls: u64,
    time: Option<Total>,
}

fn by_self_time(report: &Report, tree: &CallTree<'_>, subjects: &mut Subjects<'_>) -> View {
    let mut parts: HashMap<_, Vec<Part>> = HashMap::new();
    for (node, function) in tree.nodes.iter().map(|node| &node.function).enumerate() {
        if !figures::is_all_warmup(function) {
            let part =
                Part { node, calls: figures::steady_calls(function), time: own_time(tree, node) };
            parts.entry(function.key()).or_default().push(part);
        }
    }
    let entries = report.functions.iter().filter_map(|function| {
        let parts = parts.remove(&function.key())?;
        let nodes: Vec<usize> = parts.iter().map(|part| part.node).collect();
        Some((subjects.function(function, &nodes), parts))
    });
    let entries = entries.collect();
    let clock = tree.clock.name();
    let headings = ["function", "calls", &format!("{clock} self"), "share", "self mean"];
    View {
        name: "Self time",
        headings: headings.map(str::to_owned).into(),
        rows: ranking(tree, entries, subjects, |part| match tree.nodes[part.node].parent {
            Some(caller) => format!("in {}", path(tree, caller, subjects)),
            None => "as an outermost call".to_owned(),
        }),
        is_ranking: true,
        if_empty: "No call got past warm-up.",
    }
}

/// The node's self time, which is all of it if nothing that it calls takes any.
fn own_time(tree: &CallTree<'_>, node: usize) -> Option<Total> {
    let function = |node: usize| &tree.nodes[node].function;
    let is_free = |callee: &Function| tree.clock == Clock::Gpu && queues_nothing(callee);
    if tree.children[node].iter().all(|&child| is_free(function(child))) {
        let nothing = Total { time: Nanos(0), trust: Trust::Exact };
        tree.clock.total(function(node)).or(is_free(function(node)).then_some(nothing))
    } else {
        tree.self_time(node)
    }
}

fn queues_nothing(function: &Function) -> bool {
    let idle = function.unmeasured_for(Reason::NoGpuWork);
    idle > 0
        && function.warmup.gpu_ns.is_none()
        && idle + function.unmeasured_for(Reason::SampledOut) == figures::steady_calls(function)
}

fn by_kernel(tree: &CallTree<'_>, subjects: &mut Subjects<'_>) -> View {
    let mut parts: BTreeMap<usize, Vec<Part>> = BTreeMap::new();
    for (node, function) in tree.nodes.iter().map(|node| &node.function).enumerate() {
        let (kernels, trust) = figures::known_kernels(function);
        for kernel in kernels {
            let time = Some(Total { time: kernel.total_ns, trust });
            let part = Part { node, calls: kernel.calls, time };
            parts.entry(subjects.kernel(&kernel.name)).or_default().push(part);
        }
    }
    let entries = parts.into_iter().collect();
    View {
        name: "Kernels",
        headings: ["kernel", "calls", "gpu total", "share", "mean"].map(str::to_owned).into(),
        rows: ranking(tree, entries, subjects, |part| {
            format!("in {}", path(tree, part.node, subjects))
        }),
        is_ranking: true,
        if_empty: "This report lists no kernels. Run with GPU_TIMED_KERNELS=1 to get them.",
    }
}

/// A row for each subject, heaviest first, with its parts beneath.
fn ranking(
    tree: &CallTree<'_>,
    mut entries: Vec<(usize, Vec<Part>)>,
    subjects: &Subjects<'_>,
    part_title: impl Fn(&Part) -> String,
) -> Vec<Row> {
    entries.sort_by_cached_key(|(_, parts)| Reverse(sum(parts).map(|total| total.time)));
    let mut rows = Vec::new();
    for (subject, mut parts) in entries {
        let (title, all) = (subjects.title(subject), cells(tree, &parts));
        rows.push(Row { title, cells: all, subject: Some(subject), ..Row::default() });
        parts.sort_by_key(|part| Reverse(part.time.map(|total| total.time)));
        rows.extend(parts.iter().map(|part| Row {
            depth: 1,
            title: part_title(part),
            cells: cells(tree, std::slice::from_ref(part)),
            subject: Some(part.node),
            is_part: true,
            ..Row::default()
        }));
    }
    rows
}

fn sum(parts: &[Part]) -> Option<Total> {
    let known = parts.iter().filter_map(|part| part.time);
    let time = known.clone().map(|total| total.time).reduce(|sum, time| sum + time)?;
    let has = |trust| known.clone().any(|total| total.trust == trust);
    let trust = if has(Trust::AtLeast) || known.clone().count() < parts.len() {
        Trust::AtLeast
    } else if has(Trust::Estimate) {
        Trust::Estimate
    } else {
        Trust::Exact
    };
    Some(Total { time, trust })
}

fn cells(tree: &CallTree<'_>, parts: &[Part]) -> Vec<Cell> {
    let calls = |counts: fn(&&Part) -> bool| {
        parts.iter().filter(counts).fold(0, |sum, part| part.calls.saturating_add(sum))
    };
    let (total, timed_calls) = (sum(parts), calls(|part| part.time.is_some()));
    vec![
        Cell::count(calls(|_| true), Trust::Exact),
        total.map_or(Cell::time(None), Cell::total),
        Cell::of(total.and_then(|total| tree.share(total.time)), units::percent),
        Cell::time(total.and_then(|total| total.time.0.checked_div(timed_calls).map(Nanos))),
    ]
}

/// The node and its nearest callers, such as `… › Block::run › Mlp::run`.
fn path(tree: &CallTree<'_>, node: usize, subjects: &Subjects<'_>) -> String {
    const MOST_NAMED: usize = 3;
    let mut callers = std::iter::successors(Some(node), |&node| tree.nodes.get(node)?.parent);
    let mut titles: Vec<_> =
        callers.by_ref().take(MOST_NAMED).map(|node| subjects.title(node)).collect();
    titles.extend(callers.next().map(|_| "…".to_owned()));
    titles.reverse();
    titles.join(" › ")
}
