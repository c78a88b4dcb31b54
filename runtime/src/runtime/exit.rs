//! The one summary, however the program ends.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::worker::{POLL_PERIOD, Request};
use super::{RUNTIME, output, periodic, start};
use crate::os;
use crate::probe::Thread;
use crate::report::Nanos;
use crate::settings::settings;

/// How long the exit waits for one round of the worker.
const LONGEST_ROUND: Duration = Duration::from_millis(500);

static GPU_FINISHED: AtomicBool = AtomicBool::new(false);
/// The most nanoseconds that the exit may wait in all. A signal shortens a wait that has begun.
static LONGEST_WAIT: AtomicU64 = AtomicU64::new(u64::MAX);

pub(super) fn register() {
    os::at_exit(on_exit);
}

/// Exit hooks run last to first, and the driver registers its own in `cuInit`. So ours is
/// registered again once CUDA is seen to be up.
#[inline]
pub(super) fn run_before_driver_exits() {
    static AGAIN: Once = Once::new();
    AGAIN.call_once(register);
}

extern "C" fn on_exit() {
    finish(Duration::MAX);
    os::signals::die_if_signalled();
    // The host's own release would have torn the context down, and flushed device printf with it.
    if start::has_started() && GPU_FINISHED.swap(false, Relaxed) {
        Thread::ignoring(|| RUNTIME.contexts().iter().for_each(|context| context.let_go(|| false)));
    }
}

/// Waits for the GPU for at most `longest_wait`, and writes the outputs. A second caller waits for
/// the first.
pub(super) fn finish(longest_wait: Duration) {
    static FINISH: Once = Once::new();
    if !start::has_started() {
        return;
    }
    LONGEST_WAIT.fetch_min(Nanos::from(longest_wait).0, Relaxed);
    FINISH.call_once(|| {
        start::stop_timing();
        // A panic out of an exit hook would abort, and change the exit status.
        let _ = std::panic::catch_unwind(|| Thread::ignoring(write_outputs));
    });
}

fn write_outputs() {
    RUNTIME.ledger().close();
    let has_finished = wait_for_gpu();
    if !has_finished {
        RUNTIME.catch_up(Request::GiveUp, LONGEST_ROUND);
        RUNTIME.ledger().give_up_on_untraced_work();
    }
    GPU_FINISHED.store(RUNTIME.ask_worker(Request::Stop, LONGEST_ROUND) && has_finished, Relaxed);
    let report = RUNTIME.report(true);
    // Files come first, since stderr may have to wait for its reader.
    let warnings = periodic::write_last(&report);
    output::summary(&report);
    for warning in warnings {
        output::warn(&warning);
    }
    #[cfg(feature = "metrics")]
    super::metrics::publish_last();
}

/// Waits while the GPU makes progress on timed work. Returns whether all of it finished.
fn wait_for_gpu() -> bool {
    let began = Instant::now();
    let (mut last_progress, mut least_owed) = (began, usize::MAX);
    loop {
        let was_read = RUNTIME.catch_up(Request::Finish, LONGEST_ROUND);
        let owed = RUNTIME.ledger().owed();
        if owed == 0 {
            return true;
        }
        if owed < least_owed {
            (last_progress, least_owed) = (Instant::now(), owed);
        }
        let longest = Nanos(LONGEST_WAIT.load(Relaxed));
        let is_signalled = longest.0 < u64::MAX;
        if last_progress.elapsed() >= settings().exit_wait
            || began.elapsed() >= longest.into()
            || owed <= RUNTIME.samples_out_of_reach()
            || (is_signalled && !was_read && RUNTIME.is_driver_held())
        {
            return false;
        }
        std::thread::sleep(POLL_PERIOD);
    }
}

/// Writes no file: this may be a launcher, whose workers have written theirs under the same names.
#[cfg(all(target_os = "linux", not(feature = "off")))]
pub(super) fn tell_of_no_calls() {
    let mut never_called = crate::tree::Names::new(&[]).never_called;
    never_called.retain(|name| settings().enabled && settings().filter.admits(name));
    if !never_called.is_empty() {
        output::summary(&crate::Report { never_called, ..crate::Report::default() });
    }
}
