//! The thread that reads samples while the host gets on with its work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, Once};
use std::time::{Duration, Instant};

use super::{COLLECTOR, Collector, relaxed};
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

static AWAKE: AtomicBool = AtomicBool::new(false);
static ALARM: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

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
    let _alarm = lock(&ALARM.0);
    AWAKE.store(true, Ordering::SeqCst);
    SPAWN.call_once(|| _ = process::spawn("gpu-timed-read", run));
    ALARM.1.notify_one();
}

fn run() {
    let mut last_progress = Instant::now();
    loop {
        let quiet_for = last_progress.elapsed();
        std::thread::sleep(if quiet_for < 5 * IDLE_AFTER { BUSY_PERIOD } else { SLOW_PERIOD });
        // Cleared before the mail is taken, so that anything posted later sets it again.
        let may_sleep = quiet_for > SLEEP_AFTER && !lock(&COLLECTOR).is_waiting();
        if may_sleep {
            AWAKE.store(false, Ordering::SeqCst);
        }
        let mut collector = lock(&COLLECTOR);
        if collector.stopped {
            return;
        }
        if relaxed(|| collector.tend()) {
            last_progress = Instant::now();
        }
        if collector.is_waiting() {
            AWAKE.store(true, Ordering::SeqCst);
        }
        drop(collector);
        if may_sleep {
            drop(ALARM.1.wait_while(lock(&ALARM.0), |()| !AWAKE.load(Ordering::SeqCst)));
            last_progress = Instant::now();
        }
    }
}

impl Collector {
    /// One round of the worker. Returns whether anything had finished.
    fn tend(&mut self) -> bool {
        self.traces.flush_if_due();
        // Unwatched, nothing warns us of a teardown. So a context in use is left to its own calls.
        let watched = cupti::watching().is_some();
        let progressed = self.read(|_, unused_for| watched || unused_for >= IDLE_AFTER);
        self.traces.stop_unused_records();
        for context in Context::all() {
            if context.is_kept() && self.events.is_idle(context, IDLE_AFTER) {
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
