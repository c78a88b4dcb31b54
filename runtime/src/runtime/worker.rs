//! The thread that makes our driver calls, so that none of the host's is ever stuck in one.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::RUNTIME;
use crate::sync::lock;

/// How often a thread that waits for the GPU's progress asks for a round.
pub(super) const POLL_PERIOD: Duration = Duration::from_micros(200);
/// Short, because a kernel fault makes finished events unreadable.
const BUSY_PERIOD: Duration = Duration::from_millis(2);
const SLOW_PERIOD: Duration = Duration::from_millis(10);
const SLOW_AFTER: Duration = Duration::from_millis(100);
/// Waking the worker costs a timed call some microseconds, so it stays up between calls.
const SLEEP_AFTER: Duration = Duration::from_secs(1);

/// What a round is for. Of several requests, the last in this list is served.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Request {
    /// Whatever is due.
    #[default]
    Routine,
    /// All that has finished.
    Read,
    /// That, and giving back each context that has nothing more to read.
    LetGo,
    /// All that has finished, by force if nothing that we wait for is lost by it.
    Finish,
    /// All that has finished, by force.
    GiveUp,
    /// No more rounds, since the driver is about to go.
    Stop,
}

#[derive(Default)]
pub(super) struct Worker {
    is_awake: AtomicBool,
    /// Whether the thread started, once it has been needed.
    has_thread: OnceLock<bool>,
    rounds: Mutex<Rounds>,
    changed: Condvar,
}

#[derive(Default)]
struct Rounds {
    request: Request,
    asked: u64,
    done: u64,
}

impl Worker {
    /// Call this after logging anything that waits for the GPU.
    #[inline]
    pub(super) fn wake(&self) {
        if !self.is_awake.load(SeqCst) {
            self.wake_now();
        }
    }

    #[cold]
    fn wake_now(&self) {
        let _rounds = lock(&self.rounds);
        self.is_awake.store(true, SeqCst);
        self.has_thread.get_or_init(|| super::spawn("gpu-timed-read", || RUNTIME.worker.run()));
        self.changed.notify_all();
    }

    /// Whether it was needed, and the system had no thread to spare.
    pub(super) fn is_missing(&self) -> bool {
        self.has_thread.get() == Some(&false)
    }

    /// Waits for a whole round for as long as `is_patient` says. Returns whether there was one.
    pub(super) fn ask(&self, request: Request, is_patient: impl Fn(Duration) -> bool) -> bool {
        let (began, mut rounds) = (Instant::now(), lock(&self.rounds));
        if self.has_thread.get() != Some(&true) || rounds.request == Request::Stop {
            return false;
        }
        rounds.asked += 1;
        rounds.request = rounds.request.max(request);
        let ours = rounds.asked;
        self.changed.notify_all();
        while rounds.done < ours && is_patient(began.elapsed()) {
            let waited = self.changed.wait_timeout(rounds, SLOW_PERIOD);
            (rounds, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        rounds.done >= ours
    }

    fn run(&self) {
        let mut last_progress = Instant::now();
        loop {
            let period =
                if last_progress.elapsed() < SLOW_AFTER { BUSY_PERIOD } else { SLOW_PERIOD };
            let waited = self
                .changed
                .wait_timeout_while(lock(&self.rounds), period, |it| it.asked == it.done);
            let (mut rounds, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if rounds.request == Request::Stop {
                rounds.done = rounds.asked;
                return self.changed.notify_all();
            }
            let (request, asked) = (std::mem::take(&mut rounds.request), rounds.asked);
            drop(rounds);

            if RUNTIME.round(request) {
                last_progress = Instant::now();
            }
            if self.is_awake.load(SeqCst) {
                RUNTIME.throttling.read_if_due();
            }
            if last_progress.elapsed() > SLEEP_AFTER {
                // Cleared before the logs are read, so that anything logged later sets it again.
                self.is_awake.store(false, SeqCst);
                fence(SeqCst);
                self.is_awake.fetch_or(RUNTIME.has_work_pending(), SeqCst);
            }

            let mut rounds = lock(&self.rounds);
            rounds.done = asked;
            self.changed.notify_all();
            if !self.is_awake.load(SeqCst) {
                drop(
                    self.changed.wait_while(rounds, |it| {
                        it.asked == it.done && !self.is_awake.load(SeqCst)
                    }),
                );
                last_progress = Instant::now();
            }
        }
    }
}
