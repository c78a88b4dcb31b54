//! What rows and spans are about: a node of the tree, a function over all its callers, or a kernel.

use std::collections::HashMap;

use serde::Serialize;

use crate::Report;
use crate::render::figures::Clock;
use crate::render::names::{self, Names};
use crate::render::{text, units};
use crate::report::{Function, Nanos, Stats};

#[derive(Default, Serialize)]
pub(super) struct Subject {
    title: String,
    full_name: String,
    facts: Vec<String>,
    distributions: Vec<Distribution>,
    /// For a function with several callers, its nodes.
    parts: Vec<usize>,
}

/// The times on one clock.
#[derive(Serialize)]
struct Distribution {
    is_gpu: bool,
    steady: Option<Series>,
    warmup: Option<Series>,
}

#[derive(Serialize)]
struct Series {
    count: u64,
    min: Nanos,
    p50: Nanos,
    p99: Nanos,
    max: Nanos,
    /// Times with their counts.
    bins: Vec<(u64, u64)>,
}

/// Gives each subject an index. That of a node is its index in the tree.
pub(super) struct Subjects<'a> {
    names: &'a Names<'a>,
    list: Vec<Subject>,
    kernels_by_title: HashMap<String, usize>,
}

impl<'a> Subjects<'a> {
    pub(super) fn new(report: &Report, names: &'a Names<'a>) -> Self {
        let list = report.tree.iter().map(|node| of_function(&node.function, names)).collect();
        Self { names, list, kernels_by_title: HashMap::new() }
    }

    pub(super) fn function(&mut self, function: &Function, nodes: &[usize]) -> usize {
        if let [only] = *nodes {
            return only;
        }
        self.list.push(Subject { parts: nodes.to_vec(), ..of_function(function, self.names) });
        self.list.len() - 1
    }

    pub(super) fn kernel(&mut self, name: &str) -> usize {
        *self.kernels_by_title.entry(text::plain(name)).or_insert_with_key(|title| {
            let (title, full_name) = (title.clone(), text::plain(name));
            self.list.push(Subject { title, full_name, ..Subject::default() });
            self.list.len() - 1
        })
    }

    pub(super) fn kernel_titled(&self, title: &str) -> Option<usize> {
        self.kernels_by_title.get(title).copied()
    }

    pub(super) fn title(&self, subject: usize) -> String {
        self.list[subject].title.clone()
    }

    pub(super) fn into_list(self) -> Vec<Subject> {
        self.list
    }
}

fn of_function(function: &Function, names: &Names<'_>) -> Subject {
    let streams = function.streams.iter().map(|stream| text::plain(&stream.to_string()));
    let unmeasured = (function.unmeasured.iter()).map(|(reason, &calls)| {
        format!("{}: {}", reason.key().replace('_', " "), units::counted(calls, "call"))
    });
    let lower_bounds = function.lower_bounds.values().max();
    let lower_bounds =
        lower_bounds.map(|&calls| format!("lower bound: {}", units::counted(calls, "call")));
    let distributions = [Clock::Gpu, Clock::Host].map(|clock| Distribution {
        is_gpu: clock == Clock::Gpu,
        steady: clock.stats(function).map(series),
        warmup: clock.warmup_stats(function).map(series),
    });
    Subject {
        title: names.title(function),
        full_name: names::full_title(function),
        facts: streams.chain(unmeasured).chain(lower_bounds).collect(),
        distributions: (distributions.into_iter())
            .filter(|times| times.steady.is_some() || times.warmup.is_some())
            .collect(),
        parts: Vec::new(),
    }
}

fn series(stats: &Stats) -> Series {
    let Stats { count, min, p50, p99, max, .. } = *stats;
    Series { count, min, p50, p99, max, bins: stats.sketch.bins().collect() }
}
