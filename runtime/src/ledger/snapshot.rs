//! Turns the ledger into a [`Report`].

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Ledger;
use crate::clock::Tick;
use crate::report::{
    self, Function, Kernel, Nanos, Outside, PeakMemory, Process, Reason, Report, Stats, Timeline,
};
use crate::tree::{Names, Node};

/// A copy of the figures, taken quickly, since threads with a full log wait for the ledger.
pub(crate) struct Snapshot {
    paths: Vec<&'static Node>,
    nodes: Vec<report::Node>,
    wall: Nanos,
    timeline: Option<Timeline>,
    outside: Option<Outside>,
    peak_memory: PeakMemory,
}

impl<M> Ledger<M> {
    pub(crate) fn snapshot(&mut self, now: Tick, with_timeline: bool) -> Snapshot {
        self.take_counts();
        let (figures, paths) = (&self.figures, self.tree.nodes());
        let last_call =
            figures.tallies.iter().flatten().filter_map(|tally| Some(tally.active?.1)).max();
        let calling_for = last_call.unwrap_or(now).since(figures.since);
        let nodes = paths.iter().map(|path| {
            let tally = figures.tallies.get(path.index).and_then(Option::as_ref);
            tally.map_or_else(report::Node::default, |tally| report::Node {
                parent: None,
                function: tally.figures(calling_for, self.lists_kernels),
                warmup_in_parent_ns: tally.warmup_in_parent,
            })
        });
        let mut nodes: Vec<_> = nodes.collect();
        let mut add = |node: &Node, reason| {
            let function = &mut nodes[node.index].function;
            function.calls += u64::from(reason == Reason::StillRunning);
            *function.unmeasured.entry(reason).or_default() += 1;
        };
        let calls = self.calls.calls.values();
        calls
            .clone()
            .filter(|call| !call.has_returned)
            .for_each(|call| add(call.ticket.node, Reason::StillRunning));
        let waiting =
            calls.filter(|call| call.has_returned && !call.is_filed).map(|call| &call.ticket);
        for ticket in
            waiting.chain(self.streams.operations().flat_map(|operation| &operation.replays))
        {
            if ticket.began >= figures.since && !ticket.phase.is_warmup() {
                add(ticket.node, Reason::Unfinished);
            }
        }
        let timeline = figures.recorder.as_ref().filter(|_| with_timeline);
        let timeline = timeline.map(super::timeline::Recorder::build);
        let outside = figures
            .outside
            .figures(figures.tallies.iter().flatten().flat_map(|tally| &tally.kernels));
        Snapshot {
            paths,
            nodes,
            wall: now.since(figures.since),
            timeline,
            outside,
            peak_memory: self.memory.peak,
        }
    }
}

impl Snapshot {
    /// The report has one process, with nothing but its wall time and memory, and no notes.
    pub(crate) fn into_report(mut self, has_cuda: bool) -> Report {
        let paths = self.paths;
        let Names { shown: names, never_called } =
            Names::new(&paths.iter().map(|path| path.row.name).collect::<Vec<_>>());
        let mut demangled = FxHashMap::default();
        let mut name_kernels = |kernels: &mut Vec<Kernel>| {
            for Kernel { name, .. } in &mut *kernels {
                let mangled = std::mem::take(name);
                name.clone_from(demangled.entry(mangled).or_insert_with_key(|name| demangle(name)));
            }
            Kernel::sort(kernels);
        };
        self.outside.iter_mut().for_each(|outside| name_kernels(&mut outside.kernels));
        for (path, report::Node { function, .. }) in paths.iter().zip(&mut self.nodes) {
            function.name.clone_from(&names[&path.row.name]);
            function.label.clone_from(&path.row.label);
            name_kernels(&mut function.kernels);
            name_kernels(&mut function.estimated_kernels);
            if !has_cuda {
                blame_the_driver(function);
            }
        }

        limit_estimates(&paths, &mut self.nodes, self.wall);
        let functions = functions(&paths, &self.nodes);
        let (tree, places) = tree(&paths, self.nodes, self.timeline.as_ref());
        if let Some(timeline) = &mut self.timeline {
            timeline.calls.iter_mut().for_each(|call| call.node = places[call.node]);
            timeline.kernel_names.iter_mut().for_each(|name| *name = demangle(name));
        }
        Report {
            processes: vec![Process {
                wall_ns: self.wall,
                peak_memory: self.peak_memory,
                ..Process::default()
            }],
            functions,
            tree,
            never_called,
            timeline: self.timeline,
            outside: self.outside,
            ..Report::default()
        }
    }
}

fn demangle(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol
        .and_then(|symbol| symbol.demangle_with_options(&options).ok())
        .unwrap_or_else(|| name.to_owned())
}

/// One stream cannot have worked for longer than the run, nor for a call longer than for its caller,
/// whatever a few samples suggest.
fn limit_estimates(paths: &[&Node], nodes: &mut [report::Node], wall: Nanos) {
    for path in paths {
        let streams = &nodes[path.index].function.streams;
        let caller = path.parent.map(|parent| &nodes[parent.index].function).filter(|caller| {
            // With few calls, one that a reset has forgotten would count for much.
            caller.streams == *streams
                && caller.lower_bounds.is_empty()
                && caller.unmeasured.keys().eq([&Reason::SampledOut])
        });
        let of_caller = caller.and_then(|it| it.gpu_ns.as_ref()).map(Stats::estimated_total);
        let function = &mut nodes[path.index].function;
        if let (Some(gpu), [_]) = (&mut function.gpu_ns, &function.streams[..]) {
            for limit in of_caller.into_iter().chain([wall]).filter(|&limit| gpu.total < limit) {
                gpu.passed_over = gpu.passed_over.min(limit.since(gpu.total));
            }
        }
    }
}

/// Only afterwards is it known that CUDA never came up, which is why no call found GPU work.
fn blame_the_driver(function: &mut Function) {
    for reason in [Reason::NoStream, Reason::NoGpuWork] {
        if let Some(calls) = function.unmeasured.remove(&reason) {
            *function.unmeasured.entry(Reason::NoDriver).or_default() += calls;
        }
    }
}

/// One entry per name and label.
fn functions(paths: &[&Node], nodes: &[report::Node]) -> Vec<Function> {
    let mut functions = BTreeMap::new();
    for (path, node) in paths.iter().zip(nodes).filter(|(_, node)| node.function.calls > 0) {
        let Function { name, label, .. } = &node.function;
        let sum = functions.entry((name, label)).or_insert_with(|| Function {
            name: name.clone(),
            label: label.clone(),
            ..Function::default()
        });
        if path.repeats_a_caller() {
            sum.merge(&without_totals(node.function.clone()));
        } else {
            sum.merge(&node.function);
        }
    }
    functions.into_values().collect()
}

fn without_totals(mut function: Function) -> Function {
    let Function { gpu_ns, busy_ns, host_ns, wait_ns, warmup, .. } = &mut function;
    let all = [gpu_ns, busy_ns, host_ns, wait_ns, &mut warmup.gpu_ns, &mut warmup.host_ns];
    for stats in all.into_iter().flatten() {
        (stats.total, stats.passed_over) = (Nanos(0), Nanos(0));
    }
    function
}

/// The nodes that have anything to show, with their callers, and the place of each among them.
fn tree(
    paths: &[&Node],
    nodes: Vec<report::Node>,
    timeline: Option<&Timeline>,
) -> (Vec<report::Node>, Vec<usize>) {
    let mut shown: Vec<_> = nodes.iter().map(|node| node.function.calls > 0).collect();
    for call in timeline.iter().flat_map(|timeline| &timeline.calls) {
        shown[call.node] = true;
    }
    for path in paths.iter().rev() {
        if let Some(parent) = path.parent {
            shown[parent.index] |= shown[path.index];
        }
    }
    let (mut tree, mut places) = (Vec::new(), Vec::new());
    for (path, node) in paths.iter().zip(nodes) {
        places.push(tree.len());
        if shown[path.index] {
            let parent = path.parent.map(|parent| places[parent.index]);
            tree.push(report::Node { parent, ..node });
        }
    }
    (tree, places)
}
