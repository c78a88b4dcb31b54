//! The library's life in its host process: the one static, from load to the summary at exit.

mod exit;
#[cfg(all(target_os = "linux", not(feature = "off")))]
mod load;
#[cfg(feature = "metrics")]
mod metrics;
mod output;
mod periodic;
mod reports;
mod restart;
mod round;
mod start;
mod subscriber;
mod throttle_tally;
mod throttling;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};

pub use reports::{report, reset};
pub(crate) use start::enabled;

use self::round::Reading;
use self::throttling::ThrottleWatch;
use self::worker::Worker;
use crate::clock::Tick;
use crate::cuda::MarkerPair;
use crate::cuda::cupti::BUFFERS;
use crate::ledger::Ledger;
use crate::limits;
use crate::probe::{Hooks, Shared, Thread};
use crate::sync::lock;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(Runtime::new);

/// Lock `reading` before `ledger`. Any driver call may block for long, so none is made under `ledger`.
struct Runtime {
    shared: Shared,
    ledger: Mutex<Ledger<MarkerPair>>,
    reading: Mutex<Reading>,
    /// Whether so much is unread that timed calls should give way to its reading.
    is_behind: AtomicBool,
    worker: Worker,
    throttling: ThrottleWatch,
    /// How many of the host's threads are in a call that may hold up everybody's use of the driver.
    driver_holders: AtomicUsize,
    /// The error of a kernel's fault that the host has met since the last round, or zero.
    fault: AtomicU32,
    /// Whether we have watched since before CUDA started, and seen no graph.
    may_restart: AtomicBool,
    live_contexts: AtomicUsize,
    /// The cause and the fix, if there is a driver and launches are not watched.
    why_unwatched: Mutex<Option<String>>,
}

impl Runtime {
    fn new() -> Self {
        let shared = Shared::new(Hooks {
            make_room: || RUNTIME.make_room(),
            wake: || {
                exit::run_before_driver_exits();
                RUNTIME.worker.wake();
            },
            read_events: |context| RUNTIME.read_events_here(|it| std::ptr::eq(it, context)),
            check_devices: || RUNTIME.check_devices(),
            restart: |others_rest| RUNTIME.try_restart(others_rest),
        });
        Self {
            ledger: Mutex::new(Ledger::new(shared.tree)),
            shared,
            reading: Mutex::new(Reading::new()),
            is_behind: AtomicBool::new(false),
            worker: Worker::default(),
            throttling: ThrottleWatch::default(),
            driver_holders: AtomicUsize::new(0),
            fault: AtomicU32::new(0),
            may_restart: AtomicBool::new(false),
            live_contexts: AtomicUsize::new(0),
            why_unwatched: Mutex::default(),
        }
    }

    /// The ledger, with all that has been logged so far.
    fn ledger(&self) -> MutexGuard<'_, Ledger<MarkerPair>> {
        let (shared, mut ledger) = (&self.shared, lock(&self.ledger));
        let closed = shared.streams.take_closed();
        ledger.read_logs(&shared.logs, Tick::now(), closed);
        let (calls, records) = (ledger.calls_held(), records_held(&ledger));
        shared.calls_are_full.store(calls >= limits::PENDING_CALLS, Relaxed);
        shared.records_are_full.store(records >= limits::PENDING_RECORDS, Relaxed);
        let is_behind = calls > limits::PENDING_CALLS / 8 || records > limits::PENDING_RECORDS / 8;
        self.is_behind.store(is_behind, Relaxed);
        ledger
    }
}

/// `None` in a forked child, and while our own code is running.
#[expect(
    clippy::inline_always,
    reason = "a call without GPU work costs little but its function calls"
)]
#[inline(always)]
pub(crate) fn with_thread<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    if start::is_forked_child() { None } else { Thread::with(|| &RUNTIME.shared, work) }
}

/// Starts a thread of ours. Returns whether it could.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    crate::os::spawn(name, || Thread::ignoring(work))
}

fn records_held(ledger: &Ledger<MarkerPair>) -> usize {
    ledger.records_held() + BUFFERS.records_out()
}
