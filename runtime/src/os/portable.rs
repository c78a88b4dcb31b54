//! What the library asks of systems other than Linux, where it leaves signals and forks alone.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub(crate) fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the hook takes no arguments and does not unwind.
    unsafe { libc::atexit(hook) };
}

pub(crate) fn stay_loaded() {}

pub(crate) fn host_name() -> String {
    ["COMPUTERNAME", "HOSTNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_default()
}

pub(crate) fn thread_name() -> String {
    std::thread::current().name().unwrap_or("unnamed").to_owned()
}

/// Returns whether the thread started.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).is_ok()
}

pub(crate) fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub(crate) fn without_write_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Opens a pipe or device. A pipe that nobody reads is an error, as waiting could hang the exit.
pub(crate) fn open_stream(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true);
    #[cfg(unix)]
    {
        use std::os::fd::AsRawFd;
        use std::os::unix::fs::OpenOptionsExt;

        let file = options.custom_flags(libc::O_NONBLOCK).open(path)?;
        // SAFETY: `file` owns the descriptor, and this only clears its status flags.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, 0) };
        Ok(file)
    }
    #[cfg(not(unix))]
    options.open(path)
}

pub(crate) fn remember_stderr() {}

pub(crate) fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) struct KeepErrno;

impl KeepErrno {
    pub(crate) fn new() -> Self {
        Self
    }
}

pub(crate) mod signals {
    pub(crate) fn install(_finish: fn(std::time::Duration)) {}

    #[allow(dead_code, reason = "only a fork handler calls it")]
    pub(crate) fn uninstall() {}

    pub(crate) fn die_if_signalled() {}
}
