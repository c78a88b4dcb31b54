//! The one summary, however the program ends.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{OFF, STATE, has_started, output, periodic};
use crate::cuda::Context;
use crate::{collect, os};

static GPU_FINISHED: AtomicBool = AtomicBool::new(false);

pub(super) fn register() {
    os::at_exit(on_exit);
}

/// Exit hooks run last to first, and the driver registers its own in `cuInit`. So ours is
/// registered again once CUDA is seen to be up.
#[inline]
pub(crate) fn run_before_driver_exits() {
    static AGAIN: Once = Once::new();
    AGAIN.call_once(register);
}

extern "C" fn on_exit() {
    finish(Duration::MAX);
    os::signals::die_if_signalled();
    // The host's own release would have torn the context down, and flushed device printf with it.
    if has_started() && GPU_FINISHED.swap(false, Ordering::Relaxed) {
        for context in Context::all() {
            context.let_go(|| false);
        }
    }
}

/// Waits for the GPU for at most `longest_wait`, and writes the outputs. A second caller waits for
/// the first.
pub(super) fn finish(longest_wait: Duration) {
    static FINISH: Once = Once::new();
    if !has_started() {
        return;
    }
    collect::limit_exit_wait(longest_wait);
    FINISH.call_once(|| {
        STATE.store(OFF, Ordering::Release);
        // A panic out of an exit hook would abort, and change the exit status.
        let _ = std::panic::catch_unwind(|| {
            let (report, gpu_finished) = collect::final_report();
            GPU_FINISHED.store(gpu_finished, Ordering::Relaxed);
            // Files come first, since stderr may have to wait for its reader.
            let warnings = periodic::write_last(&report);
            output::summary(&report);
            for warning in warnings {
                output::warn(&warning);
            }
            #[cfg(feature = "metrics")]
            super::metrics::publish_last();
        });
    });
}

/// Writes no file: this may be a launcher, whose workers have written theirs under the same names.
#[cfg(target_os = "linux")]
pub(super) fn tell_of_no_calls() {
    if !crate::settings::settings().enabled {
        return;
    }
    let report = crate::registry::report_of_no_calls();
    if !report.never_called.is_empty() {
        output::summary(&report);
    }
}
