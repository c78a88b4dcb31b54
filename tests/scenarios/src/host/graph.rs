//! Capturing and replaying CUDA graphs.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUstreamCaptureMode as Mode};
use cudarc::driver::{DriverError, result};

use super::{Lane, output};

pub const GLOBAL: Mode = Mode::CU_STREAM_CAPTURE_MODE_GLOBAL;

pub const CAPTURE_MODES: [Mode; 3] =
    [GLOBAL, Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, Mode::CU_STREAM_CAPTURE_MODE_RELAXED];

/// A captured graph, ready to replay. Its context must outlive it.
pub struct Graph {
    captured: sys::CUgraph,
    executable: sys::CUgraphExec,
}

// SAFETY: a graph may be used from any thread, one at a time.
unsafe impl Send for Graph {}

impl Lane {
    pub fn try_capture(&self, mode: Mode, work: impl FnOnce()) -> Result<Graph, DriverError> {
        // SAFETY: the stream is alive.
        unsafe {
            result::stream::begin_capture(self.bind(), mode)?;
            work();
            result::stream::end_capture(self.bind()).map(Graph::instantiate)
        }
    }

    pub fn capture(&self, work: impl FnOnce()) -> Graph {
        self.try_capture(GLOBAL, work).expect("the capture survives")
    }

    pub fn replay(&self, graph: &Graph, times: u64) {
        for _ in 0..times {
            // SAFETY: both handles are alive.
            unsafe { result::graph::launch(graph.executable, self.bind()).unwrap() };
        }
    }
}

impl Graph {
    fn instantiate(captured: sys::CUgraph) -> Self {
        // SAFETY: the graph is alive, and the call writes the handle.
        let executable =
            unsafe { output(|out| sys::cuGraphInstantiateWithFlags(out, captured, 0)) };
        Self { captured, executable }
    }

    pub fn nodes(&self) -> usize {
        // SAFETY: with no array, the call only counts.
        unsafe { output(|count| sys::cuGraphGetNodes(self.captured, null_mut(), count)) }
    }

    /// A second executable of the same capture, which is never destroyed.
    pub fn twin(&self) -> std::mem::ManuallyDrop<Self> {
        std::mem::ManuallyDrop::new(Self::instantiate(self.captured))
    }

    /// Takes on the parameters of `other`, which must have the same shape.
    pub fn update(&self, other: &Self) -> Result<(), DriverError> {
        let mut info = std::mem::MaybeUninit::uninit();
        // SAFETY: both graphs are alive.
        unsafe { sys::cuGraphExecUpdate_v2(self.executable, other.captured, info.as_mut_ptr()) }
            .result()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this owns both handles.
        unsafe {
            result::graph::exec_destroy(self.executable).unwrap();
            result::graph::destroy(self.captured).unwrap();
        }
    }
}
