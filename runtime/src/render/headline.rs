//! What was measured, in one line.

use std::collections::BTreeSet;

use super::figures::Clock;
use super::{text, units};
use crate::Report;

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
        parts.push(format!(
            "{} processes",
            units::count(report.processes.len() as u64)
        ));
    }
    let models = gpu_models(report);
    if !models.is_empty() {
        let one_process = report.processes.len() == 1;
        let named = models.into_iter().map(|model| {
            // Processes may share a GPU, so those of a merged report cannot be counted.
            match report.processes[0]
                .devices
                .iter()
                .filter(|device| device.name == model)
                .count()
            {
                count if one_process && count > 1 => format!("{count} x {}", text::plain(model)),
                _ => text::plain(model),
            }
        });
        parts.push(text::list(named, 3));
    }
    parts.extend(
        report
            .processes
            .iter()
            .map(|process| process.wall_ns)
            .max()
            .map(units::time),
    );
    parts.join(", ")
}

/// The product names of the GPUs that were used.
pub(crate) fn gpu_models(report: &Report) -> BTreeSet<&str> {
    let devices = report.processes.iter().flat_map(|process| &process.devices);
    devices.map(|device| device.name.as_str()).collect()
}
