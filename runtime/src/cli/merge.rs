//! Combines the reports of many processes, holding only a few in memory at a time.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{panic, thread};

use super::{BadInput, check, load};
use crate::Report;
use crate::render::figures::Clock;
use crate::render::headline::process_name;
use crate::render::tree::CallTree;
use crate::report::{Function, Load, Node};

/// Each holds one report and a sum.
const MOST_THREADS: usize = 8;
/// Notes may hold counts, and so differ in every process.
const MOST_NOTES_ON_A_TOPIC: usize = 3;

pub(super) fn merge_files(paths: &[PathBuf], allow_repeats: bool) -> Result<Report, BadInput> {
    let threads = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_THREADS);
    let mut sum = Sum::default();
    let mut origins: Vec<&Path> = Vec::new();
    thread::scope(|scope| {
        let batches = paths.chunks(paths.len().div_ceil(threads).max(1));
        let workers: Vec<_> = batches
            .map(|batch| scope.spawn(|| merge_batch(batch)))
            .collect();
        for worker in workers {
            let (part, paths) = worker
                .join()
                .unwrap_or_else(|panic| panic::resume_unwind(panic))?;
            sum.add(part);
            origins.extend(paths);
        }
        Ok(())
    })?;
    let merged = sum.finish();
    if !allow_repeats {
        refuse_repeats(&merged, &origins)?;
    }
    check::check(&merged)
        .map_err(|cause| BadInput(format!("the reports cannot be added up: {cause}")))?;
    Ok(merged)
}

/// The sum, and the file that each of its processes came from.
fn merge_batch(paths: &[PathBuf]) -> Result<(Report, Vec<&Path>), BadInput> {
    let mut sum = Sum::default();
    let mut origins = Vec::new();
    for path in paths {
        let report = load::load(path)?;
        origins.extend(report.processes.iter().map(|_| path.as_path()));
        sum.add(report);
    }
    Ok((sum.finish(), origins))
}

/// `merge *.json -o all.json` would count everything twice the second time.
fn refuse_repeats(merged: &Report, origins: &[&Path]) -> Result<(), BadInput> {
    let mut seen = HashMap::new();
    for (process, &path) in merged.processes.iter().zip(origins) {
        if let Some(earlier) = seen.insert(
            (&process.host, process.pid, process.rank, process.wall_ns),
            path,
        ) {
            let (name, earlier) = (process_name(process), earlier.display());
            let cause = format!(
                "the run of {name} is also in {earlier}, and would be counted twice. Leave one out, or pass --allow-repeats"
            );
            return Err(BadInput::in_file(path, cause));
        }
    }
    Ok(())
}

type Key = (String, Option<String>);

/// The reports so far. Timelines are dropped, since each process has its own clock.
#[derive(Default)]
struct Sum {
    report: Report,
    is_started: bool,
    functions: HashMap<Key, usize>,
    /// By parent and function.
    nodes: HashMap<(Option<usize>, Key), usize>,
}

impl Sum {
    fn add(&mut self, report: Report) {
        self.add_processes(&report);
        for function in report.functions {
            let all = &mut self.report.functions;
            let place = *self.functions.entry(key(&function)).or_insert(all.len());
            match all.get_mut(place) {
                Some(known) => known.add(&function),
                None => all.push(function),
            }
        }
        self.add_tree(report.tree);
        for note in report.notes {
            let notes = &mut self.report.notes;
            let alike = notes.iter().filter(|known| known.topic == note.topic);
            if alike.count() < MOST_NOTES_ON_A_TOPIC && !notes.contains(&note) {
                notes.push(note);
            }
        }
        if std::mem::replace(&mut self.is_started, true) {
            let theirs: HashSet<String> = report.never_called.into_iter().collect();
            self.report
                .never_called
                .retain(|name| theirs.contains(name));
        } else {
            self.report.never_called = report.never_called;
        }
    }

    fn add_processes(&mut self, report: &Report) {
        self.report.processes.extend_from_slice(&report.processes);
        if report.loads.is_empty() {
            let [gpu_ns, host_ns] =
                [Clock::Gpu, Clock::Host].map(|clock| CallTree::new(&report.tree, clock).whole);
            self.report
                .loads
                .resize(self.report.processes.len(), Load { gpu_ns, host_ns });
        } else {
            self.report.loads.extend_from_slice(&report.loads);
        }
    }

    fn add_tree(&mut self, tree: Vec<Node>) {
        let all = &mut self.report.tree;
        let mut places = Vec::with_capacity(tree.len());
        for node in tree {
            let parent = node.parent.map(|parent| places[parent]);
            let place = *self
                .nodes
                .entry((parent, key(&node.function)))
                .or_insert(all.len());
            places.push(place);
            match all.get_mut(place) {
                Some(known) => {
                    known.function.add(&node.function);
                    known.warmup_in_parent_ns += node.warmup_in_parent_ns;
                }
                None => all.push(Node { parent, ..node }),
            }
        }
    }

    fn finish(mut self) -> Report {
        let nodes = self.report.tree.iter_mut().map(|node| &mut node.function);
        nodes
            .chain(&mut self.report.functions)
            .for_each(Function::update_quantiles);
        self.report
    }
}

fn key(function: &Function) -> Key {
    (function.name.clone(), function.label.clone())
}
