//! The hook that runs before `main`, and the fork handlers that it installs.
//!
//! Subscribing waits for the GPU, so it is done here, before any kernel can be running.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{RUNTIME, Runtime, exit, output, start};
use crate::os::{self, KeepErrno, signals};
use crate::probe::Thread;
use crate::{cuda, settings};

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

static LOADED_IN: AtomicU32 = AtomicU32::new(0);

/// What a fork before the first timed call means for CUPTI, whose thread the child will lack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fork {
    Unaffected,
    /// Both processes subscribe again.
    Finalized,
    /// Another thread could have been starting CUDA, so finalizing was not safe.
    AmongThreads,
    AfterCudaStarted,
}

thread_local!(static FORK: Cell<Fork> = const { Cell::new(Fork::Unaffected) });

extern "C" fn at_load() {
    let _errno = KeepErrno::new();
    Thread::ignoring(|| {
        output::remember_start();
        // A library that is loaded into a running CUDA process waits, if at all, at its first call.
        if settings::watches_from_load()
            && let Some(driver) = cuda::driver().ok().filter(|driver| !driver.is_initialised())
        {
            RUNTIME.may_restart.store(true, Ordering::Relaxed);
            RUNTIME.watch(driver);
        }
    });
    // SAFETY: the C library forgets the handlers before it unloads the code.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(subscribe_again), Some(in_child)) };
    LOADED_IN.store(std::process::id(), Ordering::Relaxed);
    os::at_exit(tell_if_unused);
}

extern "C" fn before_fork() {
    let _errno = KeepErrno::new();
    FORK.set(Thread::ignoring(|| {
        let cupti = start::is_unstarted().then(|| RUNTIME.shared.watching()).flatten();
        let Some(cupti) = cupti else { return Fork::Unaffected };
        // This thread and CUPTI's. They are counted first, so that none can start CUDA afterwards.
        let is_alone = os::thread_count().is_some_and(|threads| threads <= 2);
        if cuda::driver().is_ok_and(cuda::Driver::is_initialised) {
            Fork::AfterCudaStarted
        } else if is_alone && cupti.can_trace() {
            // SAFETY: CUDA is not initialised, and the host has no other thread.
            unsafe { cupti.finalize() };
            Fork::Finalized
        } else {
            Fork::AmongThreads
        }
    }));
}

extern "C" fn subscribe_again() {
    let _errno = KeepErrno::new();
    if let (Fork::Finalized, Some(cupti)) = (FORK.get(), RUNTIME.shared.cupti.get()) {
        Thread::ignoring(|| {
            if os::with_signals_blocked(|| cupti.subscribe::<Runtime>()) != 0 {
                RUNTIME.note_unwatched("CUPTI did not start again after a fork".to_owned());
            }
        });
    }
}

extern "C" fn in_child() {
    match FORK.get() {
        Fork::Finalized => subscribe_again(),
        Fork::AmongThreads if start::is_unstarted() => {
            Thread::ignoring(|| {
                RUNTIME.shared.watching().inspect(|cupti| cupti.note_lost_thread())
            });
        }
        Fork::Unaffected if start::is_unstarted() => {}
        _ => {
            start::become_forked_child();
            Thread::forget();
            signals::uninstall();
        }
    }
}

extern "C" fn tell_if_unused() {
    if start::is_unstarted() && LOADED_IN.load(Ordering::Relaxed) == std::process::id() {
        Thread::ignoring(exit::tell_of_no_calls);
    }
}
