//! Replaces a file in one step.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::os;

/// Linux gives up on a chain of links at the same length.
const MOST_LINKS: usize = 40;

pub(super) type Out<'a> = BufWriter<&'a mut dyn Write>;

/// Gives `path` what `contents` writes, or leaves it as it was.
#[cfg(any(test, feature = "cli"))]
pub(super) fn replace(
    path: &Path,
    contents: impl FnOnce(&mut Out) -> io::Result<()>,
) -> io::Result<()> {
    Draft::write(path, contents)?.map_or(Ok(()), |draft| draft.rename(&draft.target).map(drop))
}

/// A whole file under a hidden name. It is removed when dropped, unless it has been renamed.
pub(super) struct Draft {
    /// The file that it is meant to replace. Links stay links.
    pub(super) target: PathBuf,
    path: PathBuf,
    file: File,
}

impl Draft {
    /// A pipe or device is written to in place, and has no draft.
    pub(super) fn write(
        path: &Path,
        contents: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> io::Result<Option<Self>> {
        let existing = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => {
                return write_to(&mut os::open_stream(path)?, contents).map(|()| None);
            }
            Ok(metadata) => Some(metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let target = past_links(path);
        // Process ids repeat across the machines that share a folder, and forks share the random keys.
        let unique = RandomState::new().hash_one(std::process::id());
        let path = target.with_file_name(format!(".gpu-timed-{unique:016x}.tmp"));
        let mut draft = Self { file: File::create_new(&path)?, target, path };
        if let Some(metadata) = existing {
            // Some file systems have no permissions to keep.
            let _ = draft.file.set_permissions(metadata.permissions());
        }
        write_to(&mut draft.file, contents)?;
        // A network file system may report a full disk no sooner than this.
        draft.file.sync_data()?;
        Ok(Some(draft))
    }

    /// Returns the file's time, which is that of its arrival by this machine's clock.
    pub(super) fn rename(&self, to: &Path) -> io::Result<SystemTime> {
        // Some file systems keep the time of the last write, which is near enough.
        let _ = self.file.set_modified(SystemTime::now());
        let time = self.file.metadata()?.modified()?;
        fs::rename(&self.path, to).map(|()| time)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn write_to(
    file: &mut dyn Write,
    contents: impl FnOnce(&mut Out) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    let result = contents(&mut out).and_then(|()| out.flush());
    // Dropping it would try a failed write again, and wait for the reader again.
    drop(out.into_parts());
    result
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
