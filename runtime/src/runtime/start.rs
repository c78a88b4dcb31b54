//! Starting, at the first timed call. It calls nothing in CUDA, since it may be in a stream's callback.

use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering};

use super::{RUNTIME, Runtime, exit, output, periodic};
use crate::clock::Tick;
use crate::cuda::cupti::Cupti;
use crate::cuda::{self, Driver};
use crate::os::{self, KeepErrno};
use crate::probe::Thread;
use crate::settings::{chosen_cupti, settings};
use crate::sync::lock;

const UNSTARTED: u8 = 0;
const STARTING: u8 = 1;
const ON: u8 = 2;
const OFF: u8 = 3;
/// The child of a process that was using us. Our locks may be held for ever, and CUDA does not work.
const FORKED: u8 = 4;

static STATE: AtomicU8 = AtomicU8::new(UNSTARTED);

/// Whether calls are timed. When not, the attribute's arguments are not evaluated.
#[inline]
pub(crate) fn enabled() -> bool {
    match STATE.load(Ordering::Acquire) {
        ON => true,
        UNSTARTED | STARTING => start(),
        _ => false,
    }
}

#[inline]
pub(super) fn is_forked_child() -> bool {
    STATE.load(Ordering::Relaxed) == FORKED
}

/// Whether there is anything to report.
pub(super) fn has_started() -> bool {
    matches!(STATE.load(Ordering::Acquire), ON | OFF) && settings().enabled
}

#[cfg(all(target_os = "linux", not(feature = "off")))]
pub(super) fn is_unstarted() -> bool {
    STATE.load(Ordering::SeqCst) == UNSTARTED
}

#[cfg(all(target_os = "linux", not(feature = "off")))]
pub(super) fn become_forked_child() {
    STATE.store(FORKED, Ordering::SeqCst);
}

pub(super) fn stop_timing() {
    STATE.store(OFF, Ordering::Release);
}

#[cold]
fn start() -> bool {
    static START: Once = Once::new();
    // A timed allocator comes back here from our own code.
    if Thread::is_ignored() {
        return false;
    }
    let _errno = KeepErrno::new();
    // Set first, so that a child forked from here on never waits for `START`.
    let _ = STATE.compare_exchange(UNSTARTED, STARTING, Ordering::SeqCst, Ordering::Relaxed);
    START.call_once(|| {
        let enabled = Thread::ignoring(set_up);
        STATE.store(if enabled { ON } else { OFF }, Ordering::Release);
    });
    STATE.load(Ordering::Acquire) == ON
}

/// Returns whether timing is on.
fn set_up() -> bool {
    let settings = settings();
    if let Some(cupti) = RUNTIME.shared.watching().filter(|_| !(settings.enabled && settings.watch))
    {
        cupti.unsubscribe();
    }
    if !settings.enabled {
        return false;
    }
    RUNTIME.shared.is_started.store(true, Ordering::SeqCst);
    output::remember_start();
    for complaint in &settings.complaints {
        output::warn(complaint);
    }
    os::stay_loaded();
    if let Ok(driver) = cuda::driver() {
        RUNTIME.shared.driver.get_or_init(|| driver);
        if settings.watch {
            // A subscription from now on has missed what came before.
            RUNTIME.may_restart.fetch_and(RUNTIME.shared.watching().is_some(), Ordering::Relaxed);
            RUNTIME.watch(driver);
        } else {
            RUNTIME.note_unwatched("GPU_TIMED_WATCH is off; unset it".to_owned());
        }
    }
    lock(&RUNTIME.ledger).lists_kernels = settings.kernels;
    lock(&RUNTIME.reading).events.finds_positions = settings.timeline;
    RUNTIME.ledger().reset(Tick::now(), settings.timeline);
    exit::register();
    if settings.signals {
        os::signals::install(exit::finish);
    }
    periodic::start();
    #[cfg(feature = "metrics")]
    super::metrics::start();
    true
}

impl Runtime {
    /// Subscribes, unless that has been done. CUPTI waits here for any work that is on the GPU.
    pub(super) fn watch(&self, driver: &Driver) {
        if self.shared.cupti.get().is_some() {
            return;
        }
        os::stay_loaded();
        // CUPTI starts a thread, which must not take the host's signals.
        match os::with_signals_blocked(|| Cupti::open::<Self>(driver, chosen_cupti().as_deref())) {
            Ok(cupti) => _ = self.shared.cupti.set(cupti),
            Err(cause) => self.note_unwatched(cause),
        }
    }

    pub(super) fn note_unwatched(&self, cause: String) {
        *lock(&self.why_unwatched) = Some(cause);
    }
}
