//! The thread that reads samples while the host gets on with its work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, Once};
use std::time::{Duration, Instant};

use super::{COLLECTOR, Collector, may_read_in_background, relaxed};
use crate::cuda::{Context, cupti};
use crate::process;
use crate::sync::lock;

/// Short, because a kernel fault makes finished events unreadable.
const BUSY_PERIOD: Duration = Duration::from_millis(2);
const SLOW_PERIOD: Duration = Duration::from_millis(10);
/// A context counts as left alone when it has had no timed call for this long.
const IDLE_AFTER: Duration = Duration::from_millis(20);
/// Waking the worker costs a timed call some microseconds, so it stays up between calls.
const SLEEP_AFTER: Duration = Duration::from_secs(1);

/// The host's release waits this long for a round at most.
const LONGEST_ROUND: Duration = Duration::from_millis(200);

static AWAKE: AtomicBool = AtomicBool::new(false);
static ROUNDS: Mutex<UrgentRounds> = Mutex::new(UrgentRounds { asked: 0, done: 0 });
static CHANGED: Condvar = Condvar::new();

struct UrgentRounds {
    asked: u64,
    done: u64,
}

/// Call this after posting anything that waits for the GPU.
#[inline]
pub(crate) fn wake() {
    if !AWAKE.load(Ordering::SeqCst) {
        wake_now();
    }
}

#[cold]
fn wake_now() {
    static SPAWN: Once = Once::new();
    let _rounds = lock(&ROUNDS);
    AWAKE.store(true, Ordering::SeqCst);
    SPAWN.call_once(|| _ = process::spawn("gpu-timed-read", run));
    CHANGED.notify_all();
}

/// Has the worker read what has finished, and let go of each context with nothing more to read.
///
/// A host that drops a context and opens another must get a new one. Calls no CUDA function.
pub(crate) fn let_go_now() {
    let mut rounds = lock(&ROUNDS);
    rounds.asked += 1;
    let ours = rounds.asked;
    CHANGED.notify_all();
    drop(CHANGED.wait_timeout_while(rounds, LONGEST_ROUND, |rounds| rounds.done < ours));
}

fn run() {
    let mut last_progress = Instant::now();
    loop {
        let quiet_for = last_progress.elapsed();
        let period = if quiet_for < 5 * IDLE_AFTER { BUSY_PERIOD } else { SLOW_PERIOD };
        drop(
            CHANGED.wait_timeout_while(lock(&ROUNDS), period, |rounds| rounds.asked == rounds.done),
        );
        let UrgentRounds { asked, done } = *lock(&ROUNDS);

        let mut collector = lock(&COLLECTOR);
        if collector.stopped {
            lock(&ROUNDS).done = u64::MAX;
            return CHANGED.notify_all();
        }
        // Cleared before the mail is taken, so that anything posted later sets it again.
        let may_sleep = quiet_for > SLEEP_AFTER && !collector.is_waiting();
        if may_sleep {
            AWAKE.store(false, Ordering::SeqCst);
        }
        if relaxed(|| collector.tend(if asked > done { Duration::ZERO } else { IDLE_AFTER })) {
            last_progress = Instant::now();
        }
        if collector.is_waiting() {
            AWAKE.store(true, Ordering::SeqCst);
        }
        drop(collector);

        let mut rounds = lock(&ROUNDS);
        rounds.done = asked;
        CHANGED.notify_all();
        if may_sleep {
            drop(CHANGED.wait_while(rounds, |_| !AWAKE.load(Ordering::SeqCst)));
            last_progress = Instant::now();
        }
    }
}

impl Collector {
    /// One round of the worker. Returns whether anything had finished.
    fn tend(&mut self, let_go_after: Duration) -> bool {
        self.traces.flush_if_due();
        // Unwatched, nothing warns us of a teardown. So a context in use is left to its own calls.
        let watched = cupti::watching().is_some();
        let progressed = self.read(|context, unused_for| {
            may_read_in_background(context) && (watched || unused_for >= IDLE_AFTER)
        });
        self.traces.stop_unused_records();
        for context in Context::all() {
            if context.is_kept() && self.events.is_idle(context, let_go_after) {
                context.let_go(|| {
                    self.take_mail();
                    self.events.has_samples(context)
                });
            }
            context.forget_if_gone();
        }
        progressed
    }

    fn is_waiting(&self) -> bool {
        !self.events.is_empty()
            || self.traces.is_waiting()
            || self.replays.has_rings()
            || Context::all().iter().any(|context| context.is_kept())
    }
}
