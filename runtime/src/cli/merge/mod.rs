//! Combines the reports of many processes, holding only a few in memory at a time.

mod rows;

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{panic, thread};

use self::rows::Rows;
use super::{BadInput, check, load};
use crate::Report;
use crate::render::figures::Clock;
use crate::render::headline::process_name;
use crate::render::tree::CallTree;
use crate::report::Load;

/// Each holds one report and a sum.
const MOST_THREADS: usize = 4;
/// Notes may hold counts, and so differ in every process.
const MOST_NOTES_ON_A_TOPIC: usize = 3;

pub(super) fn merge_files(paths: &[PathBuf], allow_repeats: bool) -> Result<Report, BadInput> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let mut sum = Sum::default();
    let mut origins: Vec<&Path> = Vec::new();
    thread::scope(|scope| {
        let batches = paths.chunks(paths.len().div_ceil(threads).max(1));
        let workers: Vec<_> = batches.map(|batch| scope.spawn(|| merge_batch(batch))).collect();
        for worker in workers {
            let (part, paths) =
                worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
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
        if let Some(earlier) =
            seen.insert((&process.host, process.pid, process.rank, process.wall_ns), path)
        {
            let (name, earlier) = (process_name(process), earlier.display());
            let cause = format!(
                "the run of {name} is also in {earlier}, and would be counted twice. Leave one out, or pass --allow-repeats"
            );
            return Err(BadInput::in_file(path, cause));
        }
    }
    Ok(())
}

/// The reports so far. Timelines are dropped, since each process has its own clock.
#[derive(Default)]
struct Sum {
    /// All but the functions and the tree.
    report: Report,
    is_started: bool,
    rows: Rows,
}

impl Sum {
    fn add(&mut self, report: Report) {
        self.add_processes(&report);
        self.rows.add(&report);
        for note in report.notes {
            let notes = &mut self.report.notes;
            let alike = notes.iter().filter(|known| known.topic == note.topic);
            if alike.count() < MOST_NOTES_ON_A_TOPIC && !notes.contains(&note) {
                notes.push(note);
            }
        }
        if std::mem::replace(&mut self.is_started, true) {
            let theirs: HashSet<String> = report.never_called.into_iter().collect();
            self.report.never_called.retain(|name| theirs.contains(name));
            // It is known of all the processes, or not at all.
            self.report.outside =
                self.report.outside.take().zip(report.outside).map(|(mut sum, theirs)| {
                    sum.add(theirs);
                    sum
                });
        } else {
            (self.report.never_called, self.report.outside) = (report.never_called, report.outside);
        }
    }

    fn add_processes(&mut self, report: &Report) {
        self.report.processes.extend_from_slice(&report.processes);
        if report.loads.is_empty() {
            let [gpu_ns, host_ns] =
                [Clock::Gpu, Clock::Host].map(|clock| CallTree::new(&report.tree, clock).whole);
            self.report.loads.resize(self.report.processes.len(), Load { gpu_ns, host_ns });
        } else {
            self.report.loads.extend_from_slice(&report.loads);
        }
    }

    fn finish(self) -> Report {
        let (functions, tree) = self.rows.finish();
        Report { functions, tree, ..self.report }
    }
}
