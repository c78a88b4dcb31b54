//! Finalizes CUPTI and subscribes again, which alone ends the cost of ever having taken records.
//!
//! That waits for the GPU, and can kill a context that uses graphs. So it is done only between timed
//! calls, with one idle context, no graph ever made, and every other thread that uses CUDA blocked.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::worker::Request;
use super::{Runtime, round::Reading};
use crate::clock::Tick;
use crate::cuda::cupti::Cupti;
use crate::os;
use crate::report::Nanos;
use crate::sync::lock;

/// Records count as done with when they have been off for this long.
const QUIET: Nanos = Nanos(20_000_000);
/// The wait after a first restart. It grows fourfold with each, in case records keep being needed.
const FIRST_INTERVAL: Nanos = Nanos(500_000_000);
const LONGEST_RETRY: Nanos = Nanos(5_000_000_000);
/// A program whose launches are worth this has no more than a few kernels in flight.
const LONGEST_DRAIN: Duration = Duration::from_micros(200);

/// When a restart is worth trying.
#[derive(Default)]
pub(super) struct Restarts {
    /// When records were last on, unless there has been a restart since.
    traced_at: Option<Tick>,
    not_before: Tick,
    done: u32,
    retry_after: Nanos,
}

impl Runtime {
    /// For each round of the worker.
    pub(super) fn plan_restart(&self, restarts: &mut Restarts, cupti: &Cupti, had_records: bool) {
        let now = Tick::now();
        if had_records || cupti.is_tracing() {
            restarts.traced_at = Some(now);
        }
        let is_due = restarts.traced_at.is_some_and(|traced| now.since(traced) > QUIET)
            && now >= restarts.not_before
            && self.shared.attention.is_on_demand()
            && self.may_restart.load(Relaxed);
        self.shared.is_restart_due.store(is_due, Relaxed);
    }

    /// For a thread that has launched work, and has just ended a call with no measured call around it.
    /// `others_rest` says whether every other thread that has used CUDA is blocked outside the driver.
    pub(super) fn try_restart(&self, others_rest: &dyn Fn() -> bool) {
        let (Some(driver), Some(cupti)) = (self.shared.driver.get(), self.shared.watching()) else {
            return;
        };
        if !self.shared.is_restart_due.swap(false, Relaxed) {
            return;
        }
        let is_safe = || {
            self.may_restart.load(Relaxed)
                && self.live_contexts.load(Relaxed) == 1
                && self.shared.attention.is_paused()
                && cupti.can_trace()
                && !cupti.is_tracing()
                && others_rest()
        };
        let is_read = is_safe()
            && self.ask_worker(Request::Read, LONGEST_DRAIN * 10)
            && lock(&self.ledger).oldest_unrecorded().is_none();
        // This also keeps the worker out of CUDA and CUPTI.
        let Ok(mut reading) = self.reading.try_lock() else { return };
        let Reading { restarts, .. } = &mut *reading;
        let wait = if is_read && driver.drains_within(LONGEST_DRAIN) && is_safe() {
            cupti.flush(true);
            // SAFETY: the one context is idle, its records are flushed, and no thread is in CUDA.
            unsafe { cupti.finalize() };
            if os::with_signals_blocked(|| cupti.subscribe::<Self>()) != 0 {
                self.note_unwatched("CUPTI did not start again; set GPU_TIMED_SAMPLE=1".to_owned());
            }
            lock(&self.ledger).forget_unclaimed_records();
            (restarts.traced_at, restarts.retry_after) = (None, Nanos(0));
            restarts.done += 1;
            Nanos(FIRST_INTERVAL.0.saturating_mul(4_u64.saturating_pow(restarts.done - 1)))
        } else {
            restarts.retry_after = Nanos(2 * restarts.retry_after.0).clamp(QUIET, LONGEST_RETRY);
            restarts.retry_after
        };
        self.shared.is_restart_due.store(false, Relaxed);
        restarts.not_before = Tick(Tick::now().0.saturating_add(wait.0));
    }
}
