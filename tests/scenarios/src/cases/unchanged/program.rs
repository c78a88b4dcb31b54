//! One random program: threads that share streams in a context, which is then torn down.
//!
//! Each thread folds into cells of its own, so the outcome does not depend on how threads interleave.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

use fastrand::Rng;

use super::worker::Worker;
use crate::host::{Gpu, Lane, MS, hidden};

/// What host functions and host nodes have added up.
pub static HOST_SUM: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    NonBlocking,
    Blocking,
    Legacy,
}

/// A stream that threads take turns on.
pub struct Engine {
    pub lane: Lane,
    pub kind: Kind,
    pub turn: Mutex<()>,
}

pub struct Shared<'a> {
    pub gpu: &'a Gpu,
    pub engines: Vec<Engine>,
    /// Held alone by a capture that forbids other threads' calls, and shared by those calls.
    /// Plain launches do without it. It is taken before an engine's turn.
    pub rules: RwLock<()>,
}

/// Gives everything that the program observed, a line each.
pub fn run(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let is_primary = random.bool();
    let gpu = if is_primary { Gpu::open() } else { Gpu::open_separate() };
    let mut lines = work_in(&gpu, &mut random);
    let lane = gpu.lane();
    hidden("unfinished at teardown", &lane, MS);
    if is_primary && random.bool() {
        lines.extend(work_in(&gpu.reset([lane]), &mut random));
    }
    lines.iter().fold(String::new(), |mut text, line| {
        let _ = writeln!(text, "seed {seed}: {line}");
        text
    })
}

fn work_in(gpu: &Gpu, random: &mut Rng) -> Vec<String> {
    let kinds = [Kind::NonBlocking, Kind::NonBlocking, Kind::Blocking, Kind::Legacy];
    let engine = |_| {
        let kind = kinds[random.usize(..kinds.len())];
        let lane = match kind {
            Kind::NonBlocking => gpu.lane(),
            Kind::Blocking => gpu.blocking(),
            Kind::Legacy => gpu.legacy(),
        };
        Engine { lane, kind, turn: Mutex::new(()) }
    };
    let shared = Shared { gpu, engines: (0..3).map(engine).collect(), rules: RwLock::new(()) };
    let threads = random.usize(2..=4);
    let workers: Vec<_> = (0..threads).map(|_| Worker::new(&shared, random.fork())).collect();
    gpu.sync();
    let mut lines: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            workers.into_iter().map(|worker| scope.spawn(|| worker.run())).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    gpu.sync();
    lines.push(format!("host functions added {}", HOST_SUM.swap(0, Relaxed)));
    lines
}
