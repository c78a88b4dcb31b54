//! Saves the reports of a process that may share its output paths with others.
//!
//! A file that is older than this process is an earlier run's, and is replaced. A newer one is a
//! neighbour's, and ours goes beside it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Form;
use super::file::Draft;
use crate::Report;

/// How many names are tried. Containers that share a folder often have the same process id.
const MOST_NAMES: u32 = 10_000;
/// A lock is held for one rename, so one of this age was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(60);

pub(crate) struct Saver {
    started: SystemTime,
    /// The time of each file that we saved, by which we know it again.
    saved: HashMap<PathBuf, SystemTime>,
}

impl Saver {
    pub(crate) fn new(started: SystemTime) -> Self {
        Self { started, saved: HashMap::new() }
    }

    /// Returns where the report went, if a neighbour has `path`.
    pub(crate) fn save(
        &mut self,
        report: &Report,
        form: Form,
        path: &Path,
    ) -> io::Result<Option<PathBuf>> {
        let Some(draft) = Draft::write(path, |out| form.write(report, out))? else {
            return Ok(None);
        };
        if self.take(&draft, &draft.target)? {
            return Ok(None);
        }
        for attempt in 1..=MOST_NAMES {
            let again = if attempt > 1 { format!("-{attempt}") } else { String::new() };
            let name = form.marked(path, &format!("pid{}{again}", std::process::id()));
            let other = draft.target.with_file_name(name);
            if self.take(&draft, &other)? {
                return Ok(Some(other));
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    /// Moves the draft to `path`, unless a neighbour has it or is taking it.
    fn take(&mut self, draft: &Draft, path: &Path) -> io::Result<bool> {
        // Asked before locking too, so that the lock never turns the file's owner away.
        if !self.may_replace(path) {
            return Ok(false);
        }
        let Some(_lock) = Lock::take(path).filter(|_| self.may_replace(path)) else {
            return Ok(false);
        };
        self.saved.insert(path.to_owned(), draft.rename(path)?);
        Ok(true)
    }

    fn may_replace(&self, path: &Path) -> bool {
        let file = fs::metadata(path).ok().filter(|file| file.len() > 0);
        let time = file.and_then(|file| file.modified().ok());
        time.is_none_or(|time| time < self.started || self.saved.get(path) == Some(&time))
    }
}

/// A file whose existence is the lock. Cluster file systems often have no `flock`.
struct Lock(PathBuf);

impl Lock {
    /// Never waits.
    fn take(path: &Path) -> Option<Self> {
        let lock = path.with_file_name(format!(".{}.gpu-timed-lock", path.file_name()?.display()));
        match File::create_new(&lock) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let age = fs::metadata(&lock).ok()?.modified().ok()?.elapsed().ok()?;
                (age > ABANDONED).then(|| Self(lock))
            }
            // Where no lock can be made, the report is still worth saving.
            _ => Some(Self(lock)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
