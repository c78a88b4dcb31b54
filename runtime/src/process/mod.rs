//! The library's life in its host process: starting at the first call, and ending with a summary.

mod exit;
#[cfg(target_os = "linux")]
mod load;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
mod output;
mod periodic;

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Once, OnceLock};

pub(crate) use crate::os::{KeepErrno, host_name, spawn};
pub(crate) use exit::run_before_driver_exits;

use crate::call::Notes;
use crate::cuda::{self, cupti};
use crate::settings::settings;
use crate::{os, registry};

const UNSTARTED: u8 = 0;
const STARTING: u8 = 1;
const ON: u8 = 2;
const OFF: u8 = 3;
/// The child of a started process. Its locks may be held for ever, and CUDA does not work in it.
const FORKED: u8 = 4;

static STATE: AtomicU8 = AtomicU8::new(UNSTARTED);
static WHY_UNWATCHED: OnceLock<String> = OnceLock::new();

/// Whether calls are timed. When not, the attribute's arguments are not evaluated.
#[inline]
#[must_use]
pub fn enabled() -> bool {
    match STATE.load(Ordering::Acquire) {
        ON => true,
        UNSTARTED | STARTING => start(),
        _ => false,
    }
}

#[inline]
pub(crate) fn is_forked_child() -> bool {
    STATE.load(Ordering::Relaxed) == FORKED
}

/// Whether there is anything to report.
pub(crate) fn has_started() -> bool {
    !matches!(STATE.load(Ordering::Acquire), UNSTARTED | STARTING | FORKED) && settings().enabled
}

/// The cause and the fix, if there is a driver and launches are not watched.
pub(crate) fn why_unwatched() -> Option<&'static str> {
    WHY_UNWATCHED.get().map(String::as_str)
}

#[cold]
fn start() -> bool {
    static START: Once = Once::new();
    // Set first, so that a child forked from here on never waits for `START`.
    let _ = STATE.compare_exchange(UNSTARTED, STARTING, Ordering::SeqCst, Ordering::Relaxed);
    START.call_once(|| {
        let _errno = KeepErrno::new();
        let enabled = settings().enabled;
        if enabled {
            set_up();
        }
        STATE.store(if enabled { ON } else { OFF }, Ordering::Release);
    });
    STATE.load(Ordering::Acquire) == ON
}

fn set_up() {
    output::remember_start();
    let settings = settings();
    for complaint in &settings.complaints {
        output::warn(complaint);
    }
    os::stay_loaded();
    if let Ok(driver) = cuda::driver() {
        let watch = || cupti::watch::<Notes>(driver, settings.cupti.as_deref(), settings.kernels);
        let watched = if settings.watch {
            // CUPTI starts a thread, which must not take the host's signals.
            os::with_signals_blocked(watch)
        } else {
            Err("GPU_TIMED_WATCH is off; unset it".to_owned())
        };
        if let Err(cause) = watched {
            WHY_UNWATCHED.get_or_init(|| cause);
        }
    }
    registry::start_clock();
    exit::register();
    if settings.signals {
        os::signals::install(exit::finish);
    }
    periodic::start();
    #[cfg(feature = "metrics")]
    metrics::start();
}
