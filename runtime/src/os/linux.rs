//! What the library asks of Linux.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

pub(crate) fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the C library runs the hook before it unloads the code.
    unsafe { libc::atexit(hook) };
}

/// Keeps a shared library that contains us from being unloaded under our threads and callbacks.
pub(crate) fn stay_loaded() {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills in `found` when it succeeds, and `RTLD_NOLOAD` loads nothing new.
    unsafe {
        if libc::dladdr(stay_loaded as *const c_void, found.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            if libc::dlopen(found.assume_init().dli_fname, flags).is_null() {
                // We are in the executable. The host must not find our error.
                libc::dlerror();
            }
        }
    }
}

pub(crate) fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the length given leaves the buffer's last byte zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// As the kernel has it, so that a C++ library's threads have theirs too.
pub(crate) fn thread_name() -> String {
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes, with the NUL.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Starts a thread that takes none of the host's signals. Returns whether it could.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    with_signals_blocked(|| std::thread::Builder::new().name(name.to_owned()).spawn(work).is_ok())
}

pub(super) fn signal_set(signals: &[c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

pub(crate) fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let mut all = signal_set(&[]);
    // SAFETY: the set is valid.
    unsafe { libc::sigfillset(&raw mut all) };
    with_blocked(&all, work)
}

/// Runs `work` so that a broken pipe or a file size limit is an error, and not the host's death.
pub(crate) fn without_write_signals<T>(work: impl FnOnce() -> T) -> T {
    let signals = signal_set(&[libc::SIGPIPE, libc::SIGXFSZ]);
    with_blocked(&signals, || {
        let result = work();
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are valid. This discards what the work raised.
        while unsafe { libc::sigtimedwait(&raw const signals, null_mut(), &raw const at_once) } > 0
        {
        }
        result
    })
}

fn with_blocked<T>(signals: &libc::sigset_t, work: impl FnOnce() -> T) -> T {
    let mut before = signal_set(&[]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &raw mut before) };
    let result = work();
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, null_mut()) };
    result
}

/// Puts `errno` back when dropped, for a host that reads it after a timed function returns.
pub(crate) struct KeepErrno {
    place: *mut c_int,
    value: c_int,
}

impl KeepErrno {
    #[inline]
    pub(crate) fn new() -> Self {
        // SAFETY: this is the calling thread's `errno`.
        unsafe {
            let place = libc::__errno_location();
            Self { place, value: *place }
        }
    }
}

impl Drop for KeepErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the raw pointer keeps this value on the thread that the place belongs to.
        unsafe { *self.place = self.value };
    }
}
