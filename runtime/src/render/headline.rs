//! What was measured, in one line.

use std::collections::BTreeSet;

use super::figures::Clock;
use super::{text, units};
use crate::Report;
use crate::report::Process;

/// Such as `NVIDIA H200, 2.31 s`.
pub(super) fn headline(report: &Report) -> String {
    if report.functions.is_empty() {
        return "no timed function was called".to_owned();
    }
    let mut parts = Vec::new();
    if Clock::of(report) == Clock::Host {
        parts.push("host times only".to_owned());
    }
    if report.processes.len() > 1 {
        parts.push(format!("{} processes", units::count(report.processes.len() as u64)));
    }
    let models = gpu_models(report);
    if !models.is_empty() {
        let one_process = report.processes.len() == 1;
        let named = models.into_iter().map(|model| {
            // Processes may share a GPU, so those of a merged report cannot be counted.
            match report.processes[0].devices.iter().filter(|device| device.name == model).count() {
                count if one_process && count > 1 => format!("{count} x {}", text::plain(model)),
                _ => text::plain(model),
            }
        });
        parts.push(text::list(named, 3));
    }
    parts.extend(report.processes.iter().map(|process| process.wall_ns).max().map(units::time));
    parts.join(", ")
}

/// The product names of the GPUs that were used.
pub(crate) fn gpu_models(report: &Report) -> BTreeSet<&str> {
    let devices = report.processes.iter().flat_map(|process| &process.devices);
    devices.map(|device| device.name.as_str()).collect()
}

/// Names the process of a merged report that spent the longest in timed functions.
pub(crate) fn slowest(report: &Report) -> Option<String> {
    let clock = Clock::of(report);
    let times = report.loads.iter().map(|load| match clock {
        Clock::Gpu => load.gpu_ns,
        Clock::Host => load.host_ns,
    });
    let mut ranking: Vec<_> = times.zip(&report.processes).collect();
    ranking.sort_by_key(|&(time, _)| time);
    let ((time, process), others @ [_, ..]) = ranking.split_last()? else {
        return None;
    };
    (time.0 > 0).then(|| {
        format!(
            "slowest: {}, with {} of {} time in timed functions; the median of the others is {}",
            text::plain(&process_name(process)),
            units::time(*time),
            clock.name(),
            units::time(others[others.len() / 2].0),
        )
    })
}

/// Such as `rank 3 (node7, pid 4242)`.
pub(crate) fn process_name(process: &Process) -> String {
    let Process { host, pid, rank, .. } = process;
    match rank {
        Some(rank) => format!("rank {rank} ({host}, pid {pid})"),
        None => format!("pid {pid} on {host}"),
    }
}
