//! Turns the registry into a [`Report`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::paths::{Name, Node};
use super::{NodeId, Registry, notes};
use crate::clock::Tick;
use crate::cuda::{self, DeviceHandle};
use crate::expansion::Site;
use crate::expansion::names::display_names;
use crate::process::host_name;
use crate::report::{self, Device, Function, Nanos, Process, Reason, Report, Timeline};
use crate::settings::{rank, settings};

/// A copy of the figures, taken quickly, since timed calls may be waiting for the registry.
pub(crate) struct Snapshot {
    nodes: Vec<report::Node>,
    wall: Nanos,
    timeline: Option<Timeline>,
    lost_stamps: u64,
}

impl Registry {
    pub(crate) fn snapshot(&self, with_timeline: bool) -> Snapshot {
        let nodes = self.tallies.iter().map(|tally| {
            tally.as_ref().map_or_else(report::Node::default, |tally| report::Node {
                parent: None,
                function: tally.figures(),
                warmup_in_parent_ns: tally.warmup_in_parent,
            })
        });
        Snapshot {
            nodes: nodes.collect(),
            wall: Tick::now().since(self.since),
            timeline: with_timeline.then(|| self.timeline.build()),
            lost_stamps: self.lost_stamps,
        }
    }
}

impl Snapshot {
    /// `running` lists the node of each call that has not returned.
    pub(crate) fn into_report(mut self, running: &[NodeId]) -> Report {
        let paths = Node::all();
        self.nodes.resize_with(paths.len(), Default::default);
        let futures = paths.iter().map(|path| (path.id, path.open_futures.load(Ordering::Relaxed)));
        for (node, calls) in
            running.iter().map(|&node| (node, 1)).chain(futures).filter(|&(_, calls)| calls > 0)
        {
            let function = &mut self.nodes[node.index()].function;
            function.calls += calls;
            *function.unmeasured.entry(Reason::StillRunning).or_default() += calls;
        }
        let (names, never_called) = names(&paths);
        let no_cuda = notes::why_no_cuda();
        let mut demangled = FxHashMap::default();
        for (path, report::Node { function, .. }) in paths.iter().zip(&mut self.nodes) {
            function.name.clone_from(&names[&path.row.name]);
            function.label.clone_from(&path.row.label);
            for kernel in &mut function.kernels {
                let mangled = std::mem::take(&mut kernel.name);
                kernel
                    .name
                    .clone_from(demangled.entry(mangled).or_insert_with_key(|name| demangle(name)));
            }
            function.kernels.sort_by(|a, b| (b.total_ns, &a.name).cmp(&(a.total_ns, &b.name)));
            if no_cuda.is_some() {
                blame_the_driver(function);
            }
        }

        let functions = functions(&paths, &self.nodes);
        let (tree, places) = tree(&paths, self.nodes, self.timeline.as_ref());
        if let Some(timeline) = &mut self.timeline {
            timeline.calls.iter_mut().for_each(|call| call.node = places[call.node]);
            timeline.kernel_names.iter_mut().for_each(|name| *name = demangle(name));
        }
        Report {
            processes: vec![process(self.wall, &functions)],
            notes: notes::all(no_cuda, &paths, self.lost_stamps),
            functions,
            tree,
            never_called,
            timeline: self.timeline,
            ..Report::default()
        }
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn report_of_no_calls() -> Report {
    Report { never_called: names(&[]).1, ..Report::default() }
}

/// The name to show for each function that was called, and the names of those that were not.
fn names(paths: &[&Node]) -> (FxHashMap<Name, String>, Vec<String>) {
    let uncalled: Vec<_> = Site::never_called()
        .map(|site| site.name.map_or_else(|| Name::Raw((site.path)()), Name::Given))
        .collect();
    let called = paths.iter().map(|path| path.row.name);
    let (mut names, mut raw) = (FxHashMap::default(), BTreeSet::new());
    for name in called.clone().chain(uncalled.iter().copied()) {
        match name {
            Name::Given(given) => _ = names.insert(name, given.to_owned()),
            Name::Raw(type_name) => _ = raw.insert(type_name),
        }
    }
    let raw: Vec<_> = raw.into_iter().collect();
    names.extend(raw.iter().copied().map(Name::Raw).zip(display_names(&raw)));

    let called: BTreeSet<_> = called.map(|name| &names[&name]).collect();
    let never_called: BTreeSet<_> = (uncalled.iter().map(|name| &names[name]))
        .filter(|&name| !called.contains(name) && settings().filter.admits(name))
        .cloned()
        .collect();
    (names, never_called.into_iter().collect())
}

fn demangle(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol
        .and_then(|symbol| symbol.demangle_with_options(&options).ok())
        .unwrap_or_else(|| name.to_owned())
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
    let Function { gpu_ns, busy_ns, host_ns, warmup, .. } = &mut function;
    let all = [gpu_ns, busy_ns, host_ns, &mut warmup.gpu_ns, &mut warmup.host_ns];
    for stats in all.into_iter().flatten() {
        stats.total = Nanos(0);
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
            shown[parent.id.index()] |= shown[path.id.index()];
        }
    }
    let (mut tree, mut places) = (Vec::new(), Vec::new());
    for (path, node) in paths.iter().zip(nodes) {
        places.push(tree.len());
        if shown[path.id.index()] {
            let parent = path.parent.map(|parent| places[parent.id.index()]);
            tree.push(report::Node { parent, ..node });
        }
    }
    (tree, places)
}

fn process(wall_ns: Nanos, functions: &[Function]) -> Process {
    let streams = functions.iter().flat_map(|function| &function.streams);
    let ordinals: BTreeSet<_> = streams.map(|stream| stream.device).collect();
    let devices = ordinals.into_iter().map(|ordinal| {
        let name = cuda::driver().ok().and_then(|driver| driver.device_name(DeviceHandle(ordinal)));
        Device { ordinal, name: name.unwrap_or_else(|| format!("GPU {ordinal}")) }
    });
    Process {
        host: host_name(),
        pid: std::process::id(),
        rank: rank(),
        wall_ns,
        devices: devices.collect(),
        ..Process::default()
    }
}
