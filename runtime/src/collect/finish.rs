//! The wait at exit for timed work that is still in flight.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::{COLLECTOR, Collector, EVENT_BACKLOG, POLL_PERIOD, relaxed};
use crate::Report;
use crate::clock::Tick;
use crate::report::Nanos;
use crate::settings::settings;
use crate::sync::lock;

/// Replays may be new ones, so they put off the exit by at most this many times its wait.
const REPLAY_WAITS: u32 = 12;

/// The most nanoseconds that the exit may wait in all. A signal shortens a wait that has begun.
static LONGEST_EXIT_WAIT: AtomicU64 = AtomicU64::new(u64::MAX);

pub(crate) fn limit_exit_wait(longest: Duration) {
    LONGEST_EXIT_WAIT.fetch_min(Nanos::from(longest).0, Ordering::Relaxed);
}

/// Waits for timed work in flight, and makes the last report. Also says whether that work finished.
pub(crate) fn final_report() -> (Report, bool) {
    let mut collector = lock(&COLLECTOR);
    let finished = relaxed(|| collector.wait_for_gpu());
    collector.stopped = true;
    (collector.report(true), finished)
}

impl Collector {
    /// Waits while the GPU makes progress on timed work. Returns whether all of it finished.
    fn wait_for_gpu(&mut self) -> bool {
        self.replays.read();
        let mut graph_ends = self.replays.mark_ends(Tick::now());
        let began = Instant::now();
        let (mut last_progress, mut least_owed) = (began, usize::MAX);
        loop {
            graph_ends
                .retain(|(context, end)| context.enter().is_some_and(|live| live.is_ahead(end)));
            // Other threads may go on queuing work, which is no progress for what we are waiting for.
            let replays_advance = self.replays.read()
                && !graph_ends.is_empty()
                && began.elapsed() < settings().exit_wait.saturating_mul(REPLAY_WAITS);
            self.read_now(|_| true);
            let owed = EVENT_BACKLOG.waiting() + self.traces.owed() + graph_ends.len();
            if owed == 0 {
                return true;
            }
            if owed < least_owed || replays_advance {
                (last_progress, least_owed) = (Instant::now(), owed.min(least_owed));
            }
            let longest = Nanos(LONGEST_EXIT_WAIT.load(Ordering::Relaxed));
            if last_progress.elapsed() >= settings().exit_wait || began.elapsed() >= longest.into()
            {
                self.traces.give_up();
                self.read(|_, _| true);
                return false;
            }
            std::thread::sleep(POLL_PERIOD);
        }
    }
}
