//! Finds where our messages go. A host that closes stderr gets descriptor 2 back for its next file.
//!
//! No copy of the first stderr is kept, since a shell that reads it would then wait for a daemon.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::OnceLock;

use libc::{STDERR_FILENO, STDOUT_FILENO};

use super::platform::without_write_signals;
use super::stream::write_shared;

/// A file's device and inode, or `None` for a closed descriptor.
type Identity = Option<(u64, u64)>;

static FIRST: OnceLock<Identity> = OnceLock::new();

/// Call it at load, before the host can change what descriptor 2 is.
pub(crate) fn remember_stderr() {
    FIRST.get_or_init(|| identity(STDERR_FILENO));
}

/// Takes no lock, since a stopped or exiting thread may hold std's.
pub(crate) fn write_stderr(text: &str) {
    let _ = without_write_signals(|| write(text));
}

fn write(text: &str) -> io::Result<()> {
    let file = borrow(STDERR_FILENO);
    let metadata = file.metadata()?;
    remember_stderr();
    if FIRST.get() != Some(&identity(STDERR_FILENO)) {
        // `dup2` and `freopen` leave it open for children. Most code opens its own files otherwise.
        if has_flag(libc::F_GETFD, libc::FD_CLOEXEC) {
            return Ok(());
        }
        if !is_log(&file, &metadata) {
            return write_beside(&metadata, text);
        }
    }
    write_shared(&file, &metadata, text.as_bytes())
}

/// Whether a new stderr is plainly meant for messages.
fn is_log(file: &File, metadata: &Metadata) -> bool {
    file.is_terminal()
        || metadata.file_type().is_fifo()
        || has_flag(libc::F_GETFL, libc::O_APPEND)
        || identity(STDERR_FILENO) == identity(STDOUT_FILENO)
}

/// For a file that may be a log or the host's data: C code opens both in the same way.
fn write_beside(metadata: &Metadata, text: &str) -> io::Result<()> {
    if !metadata.is_file() || metadata.nlink() == 0 {
        return Ok(());
    }
    let mut path = fs::read_link("/proc/self/fd/2")?.into_os_string();
    path.push(".gpu-timed.txt");
    File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

fn borrow(descriptor: RawFd) -> ManuallyDrop<File> {
    // SAFETY: the descriptor is never closed here, and calls on a closed one only fail.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}

fn identity(descriptor: RawFd) -> Identity {
    borrow(descriptor).metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn has_flag(query: libc::c_int, flag: libc::c_int) -> bool {
    // SAFETY: both queries take no argument and change nothing.
    unsafe { libc::fcntl(STDERR_FILENO, query) & flag != 0 }
}
