//! Writes to stderr and to the output files. No failure here reaches the host.

use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use crate::render::Saver;
use crate::settings::settings;
use crate::sync::lock;
use crate::{Report, os, render};

/// Notes when this run began and what its stderr was. The first call counts, so make one at load.
pub(super) fn remember_start() {
    os::remember_stderr();
    saver();
}

fn saver() -> &'static Mutex<Saver> {
    static SAVER: OnceLock<Mutex<Saver>> = OnceLock::new();
    SAVER.get_or_init(|| Mutex::new(Saver::new(SystemTime::now())))
}

pub(super) fn warn(line: &str) {
    os::write_stderr(&format!("gpu-timed: {line}\n"));
}

pub(super) fn summary(report: &Report) {
    if !settings().quiet {
        os::write_stderr(&render::summary(report, render::wants_colour(&std::io::stderr())));
    }
}

/// Returns a line for each file that could not be written, or went under another name.
pub(super) fn save_files(report: &Report) -> Vec<String> {
    let quoted = |path: &Path| format!("\"{}\"", path.display().to_string().escape_debug());
    let mut saver = lock(saver());
    let lines = settings().outputs.iter().filter_map(|output| {
        let path = quoted(&output.path);
        match os::without_write_signals(|| saver.save(report, output.form, &output.path)) {
            Ok(other) => Some(format!(
                "another process wrote {path}, so this one wrote {}; put %p or %r in GPU_TIMED_OUTPUT",
                quoted(&other?)
            )),
            Err(error) => Some(format!("cannot write {path}: {error}")),
        }
    });
    lines.collect()
}
