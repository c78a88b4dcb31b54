//! A summary on the signals that ask a process to end and on abort, followed by the same death as without us.
//!
//! The handler only wakes a thread and sleeps. That thread writes the summary and resends the signal.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::platform::{KeepErrno, signal_set, spawn};

const SIGNALS: [c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGABRT, libc::SIGTERM, libc::SIGXCPU];
const LONGEST_GPU_WAIT: Duration = Duration::from_secs(1);
/// The interrupted thread stops, as it would without us. It may hold a lock that the summary needs,
/// so after this long it runs on.
const STOP: Duration = Duration::from_millis(1_500);
/// How long the summary may take before the process dies without it.
const GIVE_UP: Duration = Duration::from_secs(5);

/// The signal that the process is going to die of, or zero.
static FATAL: AtomicI32 = AtomicI32::new(0);
/// The process that has the thread to wake.
static OWNER: AtomicU32 = AtomicU32::new(0);
static WAKE: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));

struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: it is only passed to the `sem_` functions, which are made for sharing.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    fn pointer(&self) -> *mut libc::sem_t {
        self.0.get().cast()
    }
}

/// Call it once. `finish` writes the outputs, and is told how long it may wait for the GPU.
pub(crate) fn install(finish: fn(Duration)) {
    // The first process of a container is not killed by default actions.
    // SAFETY: this runs once, before the semaphore is used.
    if std::process::id() == 1 || unsafe { libc::sem_init(WAKE.pointer(), 0, 0) } != 0 {
        return;
    }
    if !spawn("gpu-timed-exit", move || finish_when_woken(finish)) {
        return;
    }
    OWNER.store(std::process::id(), Ordering::SeqCst);
    for signal in SIGNALS {
        if handler_of(signal) == libc::SIG_DFL {
            set_handler(signal, our_handler());
        }
    }
}

/// Gives a forked child, which has no thread to wake, the default actions back.
pub(crate) fn uninstall() {
    for signal in SIGNALS {
        if handler_of(signal) == our_handler() {
            set_handler(signal, libc::SIG_DFL);
        }
    }
}

/// For an exit that began after the signal that should have ended the process.
pub(crate) fn die_if_signalled() {
    let signal = FATAL.load(Ordering::SeqCst);
    if signal != 0 && OWNER.load(Ordering::SeqCst) == std::process::id() {
        die(signal);
    }
}

fn our_handler() -> libc::sighandler_t {
    on_signal as extern "C" fn(c_int) as libc::sighandler_t
}

/// Everything here is async-signal-safe.
extern "C" fn on_signal(signal: c_int) {
    let _errno = KeepErrno::new();
    if handler_of(signal) != our_handler() {
        // The host has installed a handler since, which calls the one that it found.
        return;
    }
    if OWNER.load(Ordering::SeqCst) != std::process::id() {
        // A child that was signalled before it could take its default actions back.
        return die(signal);
    }
    match FATAL.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst) {
        // SAFETY: the semaphore was initialised before the handler was installed.
        Ok(_) => _ = unsafe { libc::sem_post(WAKE.pointer()) },
        // A second key press means now. Launchers send SIGTERM twice, and several threads may abort.
        Err(libc::SIGINT | libc::SIGQUIT) if matches!(signal, libc::SIGINT | libc::SIGQUIT) => {
            die(signal);
        }
        Err(_) => {}
    }
    // `abort` kills the process as soon as its handler returns.
    let (began, stop) = (Instant::now(), if signal == libc::SIGABRT { GIVE_UP } else { STOP });
    // Any other signal cuts a sleep short.
    while let Some(left) = stop.checked_sub(began.elapsed()) {
        // SAFETY: with no descriptors, this only sleeps.
        unsafe { libc::poll(null_mut(), 0, left.as_millis() as c_int + 1) };
    }
}

fn finish_when_woken(finish: fn(Duration)) {
    // SAFETY: the semaphore was initialised before this thread began.
    while unsafe { libc::sem_wait(WAKE.pointer()) } != 0 {}
    let signal = FATAL.load(Ordering::SeqCst);
    spawn("gpu-timed-kill", move || {
        std::thread::sleep(GIVE_UP);
        die(signal);
    });
    finish(LONGEST_GPU_WAIT);
    die(signal);
}

fn die(signal: c_int) {
    set_handler(signal, libc::SIG_DFL);
    // SAFETY: the set is valid, and neither call touches other memory.
    unsafe {
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal_set(&[signal]), null_mut());
        libc::raise(signal);
    }
}

fn handler_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, which the call only fills in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &raw mut action);
        action.sa_sigaction
    }
}

fn set_handler(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler is the default or async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
        libc::sigaction(signal, &raw const action, null_mut());
    }
}
