//! Streams and helper threads that last as long as the process, so that any thread can use them.

use gpu_timed::gpu_timed;

use super::pool::{Pool, Wait};
use super::{Gpu, Lane};

pub struct Rig {
    pub gpu: Gpu,
    pub main: Lane,
    pub side: Lane,
    /// One for each thread of `pool`.
    pub lanes: [Lane; Self::THREADS],
    pub pool: Pool,
    helper: Pool,
}

impl Rig {
    pub const THREADS: usize = 4;

    pub fn open() -> &'static Self {
        let gpu = Gpu::open();
        Box::leak(Box::new(Self {
            main: gpu.lane(),
            side: gpu.lane(),
            lanes: std::array::from_fn(|_| gpu.lane()),
            pool: Pool::new(Self::THREADS),
            helper: Pool::new(1),
            gpu,
        }))
    }

    /// Runs `job` on the one helper thread, and waits for it.
    pub fn delegate(&self, wait: Wait, job: impl Fn() + Send + Sync + 'static) {
        self.helper.run(wait, move |_| job());
    }

    /// Makes `calls` calls, each on an idle GPU.
    pub fn repeat(&self, calls: u64, call: impl Fn()) {
        for _ in 0..calls {
            call();
            self.gpu.sync();
        }
    }
}

/// Runs `body` in a call that names no stream, and whose row is `call[label]`.
#[gpu_timed(name = "call", label = label)]
pub fn call(label: &str, body: impl FnOnce()) {
    body();
}

/// Awaits `body` in an async call that names no stream, and whose row is `task[label]`.
#[gpu_timed(name = "task", label = label)]
pub async fn task(label: &str, body: impl Future<Output = ()>) {
    body.await;
}
