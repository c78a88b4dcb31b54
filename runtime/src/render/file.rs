//! Replaces a file in one step.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Linux gives up on a chain of links at the same length.
const MOST_LINKS: usize = 40;

/// Gives `path` what `contents` writes, or leaves it as it was.
///
/// Links stay links, and a pipe or device is written to in place.
pub(super) fn replace(
    path: &Path,
    contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let existing = match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return write_to(open_special(path)?, contents),
        Ok(metadata) => Some(metadata),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = past_links(path);
    // Process ids repeat across the machines that share a folder, and forks share the random keys.
    let unique = RandomState::new().hash_one(std::process::id());
    let draft = target.with_file_name(format!(".gpu-timed-{unique:016x}.tmp"));
    let file = File::create_new(&draft)?;
    if let Some(metadata) = existing {
        // Some file systems have no permissions to keep.
        let _ = file.set_permissions(metadata.permissions());
    }
    let finish = || {
        write_to(file.try_clone()?, contents)?;
        // A network file system may report a full disk no sooner than this.
        file.sync_data()?;
        fs::rename(&draft, &target)
    };
    finish().inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn write_to(
    file: File,
    contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    contents(&mut out)?;
    out.flush()
}

/// Opens a pipe or device. A pipe that nobody reads is an error, as waiting could hang the exit.
fn open_special(path: &Path) -> io::Result<File> {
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

/// Where `path` leads. Unlike `canonicalize`, this follows a link to a file that is yet to be made.
fn past_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(next) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(next);
    }
    path
}
