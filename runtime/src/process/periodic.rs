//! The outputs that are renewed while the program runs: files and metrics.

use std::sync::Mutex;
use std::time::Duration;

use super::{os, output};
use crate::Report;
use crate::settings::settings;
use crate::sync::lock;

const METRICS_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Writer {
    /// A failure that lasts is told once.
    failures: Vec<String>,
    #[cfg(feature = "metrics")]
    publisher: crate::render::Publisher,
    /// An older report must not replace the final one.
    finished: bool,
}

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

pub(super) fn start() {
    let interval = settings().interval;
    let Some(period) = interval.or(cfg!(feature = "metrics").then_some(METRICS_PERIOD)) else {
        return;
    };
    os::spawn("gpu-timed-write", move || {
        loop {
            std::thread::sleep(period);
            let report = crate::collect::report_now(interval.is_some());
            let mut writer = lock(&WRITER);
            let writer = writer.get_or_insert_default();
            if writer.finished {
                return;
            }
            writer.write(&report, interval.is_some());
        }
    });
}

pub(super) fn write_last(report: &Report) {
    let mut writer = lock(&WRITER);
    let writer = writer.get_or_insert_default();
    writer.finished = true;
    writer.failures.clear();
    writer.write(report, true);
}

impl Writer {
    fn write(&mut self, report: &Report, to_files: bool) {
        if to_files {
            let failures = output::save_files(report);
            for failure in failures
                .iter()
                .filter(|failure| !self.failures.contains(failure))
            {
                output::warn(failure);
            }
            self.failures = failures;
        }
        #[cfg(feature = "metrics")]
        {
            // The host's recorder may use thread-locals, which an exiting thread has lost.
            let publisher = &mut self.publisher;
            std::thread::scope(|scope| {
                let _ =
                    std::thread::Builder::new().spawn_scoped(scope, || publisher.publish(report));
            });
        }
    }
}
