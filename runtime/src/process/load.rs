//! The hook that runs before `main`, and the fork handler that it installs.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{FORKED, STATE, UNSTARTED};
use crate::os::{at_exit, signals};

/// Runs at load, because a fork while another thread is starting us must be noticed too, and a
/// program may end without any timed call.
#[cfg(not(feature = "off"))]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[cfg_attr(feature = "off", expect(dead_code))]
extern "C" fn at_load() {
    static LOADED_IN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn in_child() {
        if STATE.load(Ordering::SeqCst) != UNSTARTED {
            STATE.store(FORKED, Ordering::SeqCst);
            signals::uninstall();
        }
    }
    extern "C" fn tell_if_unused() {
        if STATE.load(Ordering::SeqCst) == UNSTARTED
            && LOADED_IN.load(Ordering::Relaxed) == std::process::id()
        {
            super::exit::tell_of_no_calls();
        }
    }
    // SAFETY: the handler is async-signal-safe.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    LOADED_IN.store(std::process::id(), Ordering::Relaxed);
    super::output::remember_start();
    at_exit(tell_if_unused);
}
