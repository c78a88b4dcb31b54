//! What Linux says of this process's threads and libraries. Elsewhere, nothing is known.

use std::fs;
use std::io::Read;
use std::path::PathBuf;

/// The kernel's id of a thread.
#[derive(Clone, Copy)]
pub(crate) struct Task(i64);

impl Task {
    pub(crate) fn current() -> Self {
        #[cfg(target_os = "linux")]
        // SAFETY: the call has no arguments, and cannot fail.
        return Self(unsafe { libc::syscall(libc::SYS_gettid) } as _);
        #[cfg(not(target_os = "linux"))]
        Self(0)
    }

    /// Whether it is blocked until something wakes it. Running or sleeping for a set time is not that.
    pub(crate) fn is_blocked(self) -> bool {
        let mut start = [0; 64];
        let mut read = |file| {
            let mut file = fs::File::open(format!("/proc/self/task/{}/{file}", self.0)).ok()?;
            let length = file.read(&mut start).ok()?;
            Some(String::from_utf8_lossy(&start[..length]).into_owned())
        };
        match read("syscall") {
            Some(line) => is_waiting_call(&line),
            // Sandboxes lack that file.
            None => read("stat").is_some_and(|line| line.contains(") S ")),
        }
    }
}

/// The line starts with the number of the call that the thread is blocked in, or with `running`.
fn is_waiting_call(line: &str) -> bool {
    #[cfg(target_os = "linux")]
    let sleeps = [libc::SYS_nanosleep, libc::SYS_clock_nanosleep];
    #[cfg(not(target_os = "linux"))]
    let sleeps: [i64; 0] = [];
    let number = line.split(' ').next().and_then(|number| number.parse().ok());
    number.is_some_and(|number| number >= 0 && !sleeps.contains(&number))
}

pub(crate) fn thread_count() -> Option<usize> {
    fs::read_dir("/proc/self/task").ok().map(Iterator::count)
}

/// The path of a loaded library whose file name starts with `name`.
pub(crate) fn loaded_library(name: &str) -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    paths
        .find(|path| path.rsplit('/').next().is_some_and(|file| file.starts_with(name)))
        .map(Into::into)
}

pub(crate) fn is_root() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the call has no arguments, and cannot fail.
    return unsafe { libc::geteuid() } == 0;
    #[cfg(not(target_os = "linux"))]
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_thread_that_waits_for_a_message_is_blocked_and_a_sleeping_one_is_not() {
        let ((tell, told), (wake, woken)) = (channel(), channel::<()>());
        let thread = std::thread::spawn(move || {
            tell.send(Task::current()).unwrap();
            woken.recv().unwrap();
            std::thread::sleep(Duration::from_millis(300));
        });
        let task = told.recv().unwrap();
        while !task.is_blocked() {
            std::thread::yield_now();
        }
        wake.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(100));
        assert!(!task.is_blocked());
        thread.join().unwrap();
    }
}
