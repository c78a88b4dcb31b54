//! `GPU_TIMED_INTERVAL`: rewrites the output files while the program runs.

use std::sync::Mutex;

use super::output;
use crate::Report;
use crate::settings::settings;
use crate::sync::lock;

/// Held while files are written. Once set, no older report may replace the final one.
static FINISHED: Mutex<bool> = Mutex::new(false);

pub(super) fn start() {
    let Some(interval) = settings().interval else {
        return;
    };
    super::spawn("gpu-timed-write", move || {
        let mut told = Vec::new();
        loop {
            std::thread::sleep(interval);
            let report = super::reports::report_now(true);
            let finished = lock(&FINISHED);
            if *finished {
                return;
            }
            let failures = output::save_files(&report);
            // A failure that lasts is told once.
            for failure in failures.iter().filter(|&failure| !told.contains(failure)) {
                output::warn(failure);
            }
            told = failures;
        }
    });
}

/// Returns what to warn of.
pub(super) fn write_last(report: &Report) -> Vec<String> {
    let mut finished = lock(&FINISHED);
    *finished = true;
    output::save_files(report)
}
