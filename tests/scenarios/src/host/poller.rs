//! A kernel that runs until the host stops it. Whatever waits for it first makes it give up.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use cudarc::driver::{result, sys};

use super::{Lane, MS, output, simulator, soon};

const PATIENCE: u64 = 15_000 * MS;

/// Its context must outlive its use.
pub struct Poller {
    lane: Lane,
    stop: &'static AtomicU64,
    gave_up: &'static AtomicU64,
}

impl Poller {
    pub fn start(lane: &Lane) -> Self {
        lane.bind();
        // SAFETY: the call writes the address of 16 bytes, which last as long as the lane's context.
        let flags: &[AtomicU64; 2] =
            unsafe { &*output(|out| sys::cuMemHostAlloc(out, 16, 0)).cast() };
        for flag in flags {
            flag.store(0, SeqCst);
        }
        lane.launch(lane.kernels.poll, [flags.as_ptr() as u64, PATIENCE]);
        Self { lane: lane.clone(), stop: &flags[0], gave_up: &flags[1] }
    }

    /// Frees `memory` on another thread, and returns once that waits for the kernel.
    pub fn hold_up_free(&self, memory: sys::CUdeviceptr) -> JoinHandle<()> {
        let lane = self.lane.clone();
        let thread = std::thread::spawn(move || {
            lane.bind();
            // SAFETY: scenarios pass what they allocated, and do not use it again.
            unsafe { result::free_sync(memory).unwrap() };
        });
        match simulator::is_freeing() {
            Some(_) => assert!(soon(10, || simulator::is_freeing() == Some(true))),
            None => std::thread::sleep(Duration::from_millis(200)),
        }
        thread
    }

    /// Makes no driver call.
    pub fn has_given_up(&self) -> bool {
        self.gave_up.load(SeqCst) != 0
    }

    pub fn stop(self) {
        self.stop.store(1, SeqCst);
        self.lane.sync();
        assert!(!self.has_given_up(), "something waited for the polling kernel");
    }
}
