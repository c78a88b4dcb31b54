//! Writes to stderr and to the output files. No failure here reaches the host.

use crate::settings::settings;
use crate::{Report, os, render};

pub(super) fn warn(line: &str) {
    os::write_stderr(&format!("gpu-timed: {line}\n"));
}

pub(super) fn summary(report: &Report) {
    if !settings().quiet {
        os::write_stderr(&render::summary(report, render::wants_colour(&std::io::stderr())));
    }
}

/// Returns a line for each file that could not be written.
pub(super) fn save_files(report: &Report) -> Vec<String> {
    let failures = settings().outputs.iter().filter_map(|output| {
        let save = || render::save(report, output.form, &output.path);
        let error = os::without_write_signals(save).err()?;
        Some(format!(
            "cannot write \"{}\": {error}",
            output.path.display().to_string().escape_debug()
        ))
    });
    failures.collect()
}
