//! What the scenarios' programs are made of: a small CUDA host on cudarc.

mod chain;
pub mod cupti;
mod gpu;
mod graph;
mod lane;
mod poller;
pub mod pool;
pub mod process;
mod rig;
pub mod simulator;

use std::time::Duration;

use gpu_timed::gpu_timed;

pub use chain::Chain;
pub use gpu::{Gpu, current_context, is_primary_active, output};
pub use graph::{CAPTURE_MODES, GLOBAL, Graph, ROUNDS};
pub use lane::Lane;
pub use poller::Poller;
pub use rig::{Rig, call, task};

/// A microsecond, in nanoseconds.
pub const US: u64 = 1_000;
/// A millisecond, in nanoseconds.
pub const MS: u64 = 1_000_000;
pub const FOR_EVER: u64 = 600_000 * MS;

/// Host work that takes at least `nanos`.
pub fn pause(nanos: u64) {
    std::thread::sleep(Duration::from_nanos(nanos));
    simulator::pause(nanos);
}

/// Polls for up to `seconds`.
pub fn soon(seconds: u64, mut holds: impl FnMut() -> bool) -> bool {
    (0..seconds * 500).any(|_| {
        std::thread::sleep(Duration::from_millis(2));
        holds()
    })
}

pub fn is_watched() -> bool {
    std::env::var_os("GPU_TIMED_WATCH").is_none_or(|value| value != "0")
}

/// Runs `work` on `count` threads at once, and waits for them.
pub fn on_threads(count: u64, work: impl Fn(u64) + Sync) {
    std::thread::scope(|scope| {
        for index in 0..count {
            let work = &work;
            scope.spawn(move || work(index));
        }
    });
}

/// Starts the runtime, and shows that this thread makes calls of its own.
#[gpu_timed]
pub fn start_timing() {}

/// Spins on a stream that the attribute names.
#[gpu_timed(stream = lane.stream, label = label)]
pub fn named(label: &str, lane: &Lane, nanos: u64) {
    lane.spin(nanos);
}

/// Queues nothing.
#[gpu_timed(stream = lane.stream, label = label)]
pub fn named_idle(label: &str, lane: &Lane) {}

/// Spins on a stream that only watching can find.
#[gpu_timed(label = label)]
pub fn hidden(label: &str, lane: &Lane, nanos: u64) {
    lane.spin(nanos);
}
