//! What the library asks of the operating system. Nothing here imports the rest of the crate.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod platform;
#[cfg(target_os = "linux")]
pub(crate) mod signals;
#[cfg(target_os = "linux")]
mod stderr;
#[cfg(target_os = "linux")]
mod stream;
mod threads;

pub(crate) use platform::{
    KeepErrno, at_exit, host_name, spawn, stay_loaded, thread_name, with_signals_blocked,
    without_write_signals,
};
#[cfg(not(target_os = "linux"))]
pub(crate) use platform::{open_stream, remember_stderr, signals, write_stderr};
pub(crate) use threads::{Task, is_root, loaded_library, thread_count};
#[cfg(target_os = "linux")]
pub(crate) use {
    stderr::{remember_stderr, write_stderr},
    stream::open_stream,
};
