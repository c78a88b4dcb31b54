//! CUPTI's thread, which lives from the first subscription to `cuptiFinalize`.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard};
use std::thread::JoinHandle;

use crate::error::misuse;

type Job = Box<dyn FnOnce() + Send>;

struct Worker {
    jobs: Sender<Job>,
    thread: JoinHandle<()>,
    process: u32,
}

impl Worker {
    fn spawn() -> Self {
        let (jobs, queue) = channel::<Job>();
        let thread = std::thread::spawn(|| queue.into_iter().for_each(|job| job()));
        Self { jobs, thread, process: std::process::id() }
    }
}

fn worker() -> MutexGuard<'static, Option<Worker>> {
    static WORKER: Mutex<Option<Worker>> = Mutex::new(None);
    WORKER.lock().expect("a panic in a C function aborts")
}

/// Starts it, and tells whether it had to.
pub fn start() -> bool {
    let mut worker = worker();
    let is_first = worker.is_none();
    worker.get_or_insert_with(Worker::spawn);
    is_first
}

pub fn is_running() -> bool {
    worker().is_some()
}

/// A fork leaves the thread behind, and the real CUPTI then waits for it for ever.
pub fn refuse_orphan() {
    if worker().as_ref().is_some_and(|worker| worker.process != std::process::id()) {
        misuse("a child traces, but was forked with no cuptiFinalize");
    }
}

pub fn run(job: impl FnOnce() + Send + 'static) {
    refuse_orphan();
    let sent = worker().get_or_insert_with(Worker::spawn).jobs.send(Box::new(job));
    sent.expect("the thread outlives its sender");
}

pub fn stop() {
    refuse_orphan();
    let stopping = worker().take();
    if let Some(Worker { jobs, thread, .. }) = stopping {
        drop(jobs);
        thread.join().expect("a panic in a C function aborts");
    }
}
