//! What rows and spans are about: a node of the tree, a function over all its callers, or a kernel.

use std::collections::HashMap;

use serde::Serialize;

use crate::Report;
use crate::render::figures::Clock;
use crate::render::names::{self, Names};
use crate::render::table::KERNEL_COLUMNS;
use crate::render::{kernel_names, text, units};
use crate::report::{Function, Nanos, Stats, key_of};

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
    kernels_by_name: HashMap<String, usize>,
    kernel_titles: HashMap<String, String>,
}

impl<'a> Subjects<'a> {
    pub(super) fn new(report: &Report, names: &'a Names<'a>) -> Self {
        let list = report.tree.iter().map(|node| of_function(&node.function, names)).collect();
        let functions = report.tree.iter().map(|node| &node.function);
        let kernels = functions.flat_map(|it| it.kernels.iter().chain(&it.estimated_kernels));
        let on_timeline = report.timeline.iter().flat_map(|timeline| &timeline.kernel_names);
        let full: Vec<&str> =
            kernels.map(|it| &it.name).chain(on_timeline).map(String::as_str).collect();
        let titles = kernel_names::shorten(&full, KERNEL_COLUMNS);
        let kernel_titles = full.into_iter().map(str::to_owned).zip(titles).collect();
        Self { names, list, kernels_by_name: HashMap::new(), kernel_titles }
    }

    pub(super) fn function(&mut self, function: &Function, nodes: &[usize]) -> usize {
        if let [only] = *nodes {
            return only;
        }
        self.list.push(Subject { parts: nodes.to_vec(), ..of_function(function, self.names) });
        self.list.len() - 1
    }

    pub(super) fn kernel(&mut self, name: &str) -> usize {
        *self.kernels_by_name.entry(name.to_owned()).or_insert_with(|| {
            let (title, full_name) =
                (self.kernel_titles.remove(name).unwrap_or_default(), text::plain(name));
            self.list.push(Subject { title, full_name, ..Subject::default() });
            self.list.len() - 1
        })
    }

    pub(super) fn known_kernel(&self, name: &str) -> Option<usize> {
        self.kernels_by_name.get(name).copied()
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
        format!("{}: {}", key_of(reason).replace('_', " "), units::counted(calls, "call"))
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
        facts: streams.chain(unmeasured).chain(lower_bounds).chain(usage(function)).collect(),
        distributions: (distributions.into_iter())
            .filter(|times| times.steady.is_some() || times.warmup.is_some())
            .collect(),
        parts: Vec::new(),
    }
}

/// What its calls do besides taking time.
fn usage(function: &Function) -> impl Iterator<Item = String> {
    let wait =
        function.wait_ns.as_ref().map(|wait| format!("waits {} a call", units::mean(wait.mean)));
    let bytes = function.allocated_bytes;
    let allocated = (bytes > 0).then(|| format!("allocated {}", units::bytes(bytes as f64)));
    let means = function.means.iter().filter(|(_, mean)| mean.sum > 0);
    means
        .map(|(&quantity, mean)| units::quantity(quantity, mean.value()))
        .chain(wait)
        .chain(allocated)
}

fn series(stats: &Stats) -> Series {
    let Stats { count, min, p50, p99, max, .. } = *stats;
    Series { count, min, p50, p99, max, bins: stats.sketch.bins().collect() }
}
