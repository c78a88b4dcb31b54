//! Runs the steps of each shape. Any driver error panics.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{CUgraphInstantiate_flags_enum, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};
use gpu_timed_examples::Spin;
use gpu_timed_overhead::peers::Timer;

use crate::cases::{BATCH, LONG_BATCH, Shape};

/// Where a thread's kernels go.
pub struct Queue {
    pub stream: Arc<CudaStream>,
    pub kernel: Arc<Spin>,
}

impl Queue {
    pub fn launch(&self, length: Duration) {
        self.kernel.launch(&self.stream, length).expect("cuLaunchKernel");
    }
}

/// Every shape has sites of its own, as different functions of a program would.
pub fn run(shape: Shape, steps: usize, timer: &impl Timer, launch: impl Fn() + Copy) {
    let steps = 0..steps;
    match shape {
        Shape::Flat => steps.for_each(|_| timer.call::<0, _>(launch)),
        Shape::Tree => {
            let leaves = || (0..2).for_each(|_| timer.call::<1, _>(launch));
            let branches = || (0..2).for_each(|_| timer.call::<2, _>(leaves));
            steps.for_each(|_| timer.call::<3, _>(branches));
        }
        Shape::Coarse => {
            steps.for_each(|_| timer.call::<4, _>(|| (0..BATCH).for_each(|_| launch())));
        }
        Shape::Lone => steps.for_each(|_| {
            timer.call::<5, _>(launch);
            launch();
        }),
        Shape::Outside => steps.for_each(|_| launch()),
        Shape::Graph => steps.for_each(|_| (0..BATCH).for_each(|_| timer.call::<6, _>(launch))),
        Shape::SyncedGraph => (0..steps.end * LONG_BATCH).for_each(|_| timer.call::<8, _>(launch)),
        Shape::Host => steps.for_each(|step| {
            timer.call::<7, _>(|| black_box(step));
        }),
    }
}

/// Two captures of one step, so that one can run while the other's events are read.
pub struct Graphs([CudaGraph; 2]);

impl Graphs {
    /// The timed calls in both.
    pub const CALLS: usize = 2 * BATCH;

    pub fn capture(stream: &Arc<CudaStream>, step: impl Fn()) -> Self {
        Self([(); 2].map(|()| {
            let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
            stream.begin_capture(mode).expect("cuStreamBeginCapture");
            step();
            let graph = stream.end_capture(CUgraphInstantiate_flags_enum(0));
            graph.expect("cuStreamEndCapture").expect("a graph")
        }))
    }

    /// After each replay, and before the next of the same graph, `read` gets that graph's calls.
    pub fn replay(&self, steps: usize, read: impl Fn(Range<usize>)) {
        for step in 0..steps + 2 {
            let graph = step % 2;
            if step >= 2 {
                read(graph * BATCH..(graph + 1) * BATCH);
            }
            if step < steps {
                self.0[graph].launch().expect("cuGraphLaunch");
            }
        }
    }
}
