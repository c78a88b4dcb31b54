//! Writes to a pipe, socket or terminal whose reader may be slow, or may never come.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a reader may take nothing before the rest is dropped.
const PATIENCE: Duration = Duration::from_secs(5);
/// The largest pipe that Linux gives an ordinary user.
const MOST_ROOM: libc::c_int = 1 << 20;

/// A writer that cannot hang. When the kernel's buffer is full it asks for a larger one, where the
/// text can wait for a pager after we have gone. Past that, it waits while the reader makes progress.
struct Stream<F> {
    file: F,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    /// It was opened so as not to block, or it has no reader to wait for.
    Direct,
    Socket,
    /// The host's own pipe or terminal, whose flags are not ours to change.
    Blocking,
}

/// Opens a pipe or device. Fails for a pipe that nobody has open for reading.
pub(crate) fn open_stream(path: &Path) -> io::Result<impl Write + use<>> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().write(true).custom_flags(flags).open(path)?;
    Ok(Stream { file, kind: Kind::Direct })
}

/// Writes to a file that the host uses too. It works even if no descriptor is left to open.
pub(super) fn write_shared(file: &File, metadata: &Metadata, bytes: &[u8]) -> io::Result<()> {
    let kind = if metadata.file_type().is_socket() {
        Kind::Socket
    } else if metadata.file_type().is_fifo() || file.is_terminal() {
        // Opening it again gives us flags of our own. It fails if another user made it.
        match open_stream(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref()) {
            Ok(mut own) => return own.write_all(bytes),
            Err(_) => Kind::Blocking,
        }
    } else {
        Kind::Direct
    };
    Stream { file, kind }.write_all(bytes)
}

impl<F: AsFd + Write> Stream<F> {
    fn descriptor(&self) -> RawFd {
        self.file.as_fd().as_raw_fd()
    }

    fn write_now(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.kind {
            Kind::Direct => self.file.write(bytes),
            Kind::Socket => {
                let (start, length) = (bytes.as_ptr().cast(), bytes.len());
                // SAFETY: the descriptor is open, and the pointer and length are a slice's.
                let sent =
                    unsafe { libc::send(self.descriptor(), start, length, libc::MSG_DONTWAIT) };
                usize::try_from(sent).map_err(|_| io::Error::last_os_error())
            }
            Kind::Blocking if self.wait_for_room(Duration::ZERO) => {
                self.file.write(&bytes[..bytes.len().min(libc::PIPE_BUF)])
            }
            Kind::Blocking => Err(ErrorKind::WouldBlock.into()),
        }
    }

    fn wait_for_room(&self, longest: Duration) -> bool {
        let mut entry = libc::pollfd { fd: self.descriptor(), events: libc::POLLOUT, revents: 0 };
        // SAFETY: there is one valid entry.
        unsafe { libc::poll(&raw mut entry, 1, longest.as_millis() as libc::c_int) > 0 }
    }

    /// Asks for twice the buffer. A terminal has none to give.
    fn make_room(&self) {
        use libc::{SO_SNDBUF, SOL_SOCKET};

        let descriptor = self.descriptor();
        let mut size: libc::c_int = 0;
        let mut length = size_of_val(&size) as libc::socklen_t;
        // SAFETY: the descriptor is open, and each call takes a number or a pointer to one.
        unsafe {
            if let Kind::Socket = self.kind {
                let place = (&raw mut size).cast();
                libc::getsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, place, &raw mut length);
                if (1..MOST_ROOM).contains(&size) {
                    // Linux doubles what it is given.
                    libc::setsockopt(
                        descriptor,
                        SOL_SOCKET,
                        SO_SNDBUF,
                        (&raw const size).cast(),
                        length,
                    );
                }
            } else {
                size = libc::fcntl(descriptor, libc::F_GETPIPE_SZ);
                if (1..MOST_ROOM).contains(&size) {
                    libc::fcntl(descriptor, libc::F_SETPIPE_SZ, 2 * size);
                }
            }
        }
    }
}

impl<F: AsFd + Write> Write for Stream<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A socket has room well before `poll` says so.
        const RETRY: Duration = Duration::from_millis(20);
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            match self.write_now(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.make_room();
                    self.wait_for_room(RETRY);
                }
                result => return result,
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, "its reader has stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
