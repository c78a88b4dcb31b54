//! Threads that work for a caller, and the ways in which it waits for them.

use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, Thread};
use std::time::Duration;

use super::simulator;

/// What a caller does until its helpers are done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Futex,
    Pipe,
    Epoll,
    Sleep,
    Spin,
}

/// Persistent threads, such as libtorch's autograd engine or rayon's pool.
pub struct Pool(Vec<Sender<Box<dyn FnOnce() + Send>>>);

impl Pool {
    pub fn new(threads: usize) -> Self {
        let start = |_| {
            let (sender, jobs) = channel::<Box<dyn FnOnce() + Send>>();
            thread::spawn(move || jobs.into_iter().for_each(|job| job()));
            sender
        };
        Self((0..threads).map(start).collect())
    }

    /// Runs `job` on each thread, with its index, and waits for them all.
    pub fn run(&self, wait: Wait, job: impl Fn(usize) + Send + Sync + 'static) {
        let (caller, job) = (Arc::new(Caller::new(wait, self.0.len())), Arc::new(job));
        let sent = simulator::now();
        for (index, thread) in self.0.iter().enumerate() {
            let (caller, job) = (caller.clone(), job.clone());
            let help = move || {
                caller.until_waiting();
                simulator::catch_up(sent);
                job(index);
                caller.report_done();
            };
            thread.send(Box::new(help)).unwrap();
        }
        caller.wait();
    }
}

/// One wait of a thread for its helpers.
struct Caller {
    wait: Wait,
    thread: Thread,
    id: libc::pid_t,
    pipe: (PipeReader, PipeWriter),
    is_waiting: AtomicBool,
    helpers_left: AtomicUsize,
    /// The latest of the helpers' virtual clocks.
    clock: AtomicU64,
}

impl Caller {
    fn new(wait: Wait, helpers: usize) -> Self {
        Self {
            wait,
            thread: thread::current(),
            id: thread_id(),
            pipe: std::io::pipe().unwrap(),
            is_waiting: false.into(),
            helpers_left: helpers.into(),
            clock: 0.into(),
        }
    }

    fn wait(&self) {
        let mut reader = &self.pipe.0;
        let epoll = (self.wait == Wait::Epoll).then(|| Epoll::watching(reader));
        self.is_waiting.store(true, SeqCst);
        while self.helpers_left.load(SeqCst) > 0 {
            match self.wait {
                Wait::Futex => thread::park(),
                Wait::Pipe => reader.read_exact(&mut [0]).unwrap(),
                Wait::Epoll => epoll.iter().for_each(Epoll::wait),
                Wait::Sleep => thread::sleep(Duration::from_micros(100)),
                Wait::Spin => thread::yield_now(),
            }
        }
        simulator::catch_up(self.clock.load(SeqCst));
    }

    fn until_waiting(&self) {
        spin_until(|| self.is_waiting.load(SeqCst));
        // Load must not change the outcome. On a real GPU the two race, as in real programs.
        let is_simulated = simulator::live_objects().is_some();
        if is_simulated && self.wait != Wait::Spin {
            until_blocked(self.id);
        }
    }

    fn report_done(&self) {
        self.clock.fetch_max(simulator::now(), SeqCst);
        if self.helpers_left.fetch_sub(1, SeqCst) > 1 {
            return;
        }
        match self.wait {
            Wait::Futex => self.thread.unpark(),
            Wait::Pipe | Wait::Epoll => (&self.pipe.1).write_all(&[0]).unwrap(),
            Wait::Sleep | Wait::Spin => {}
        }
    }
}

struct Epoll(OwnedFd);

impl Epoll {
    fn watching(reader: &PipeReader) -> Self {
        let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: 0 };
        // SAFETY: the descriptor is new and valid, as the second call's success shows.
        unsafe {
            let epoll = libc::epoll_create1(0);
            let (add, watched) = (libc::EPOLL_CTL_ADD, reader.as_raw_fd());
            assert_eq!(libc::epoll_ctl(epoll, add, watched, &raw mut event), 0);
            Self(OwnedFd::from_raw_fd(epoll))
        }
    }

    fn wait(&self) {
        let mut event = libc::epoll_event { events: 0, u64: 0 };
        // SAFETY: there is room for the one event that is asked for.
        unsafe { libc::epoll_wait(self.0.as_raw_fd(), &raw mut event, 1, -1) };
    }
}

/// Waits without ever blocking in the kernel.
pub fn spin_until(holds: impl Fn() -> bool) {
    while !holds() {
        thread::yield_now();
    }
}

pub fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::gettid() }
}

/// Waits until thread `id` is asleep in the kernel.
pub fn until_blocked(id: libc::pid_t) {
    spin_until(|| {
        let stat = std::fs::read_to_string(format!("/proc/self/task/{id}/stat")).unwrap();
        stat.rsplit_once(") ").is_some_and(|(_name, rest)| rest.starts_with('S'))
    });
}

/// Runs `future` on this thread, with one more thread for [`offload`].
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    }
    RUNTIME.with(|runtime| runtime.block_on(future))
}

/// Runs `job` by `spawn_blocking`, once the awaiting future is pending.
pub async fn offload(job: impl FnOnce() + Send + 'static) {
    let sent = simulator::now();
    let help = move || {
        simulator::catch_up(sent);
        job();
        simulator::now()
    };
    // The executor has one thread, so a new task starts only when this poll has returned.
    let done = tokio::spawn(async { tokio::task::spawn_blocking(help).await.unwrap() });
    simulator::catch_up(done.await.unwrap());
}
