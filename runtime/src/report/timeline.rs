//! When each call ran, on the host and on the GPU, on one clock.

use serde::{Deserialize, Serialize};

use super::{Nanos, StreamUse};

/// The calls of one process in time. Every time counts from its first timed call.
///
/// Spans are in no particular order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The names of the host threads.
    pub threads: Vec<String>,
    /// The GPU streams.
    pub streams: Vec<StreamUse>,
    /// The names of the kernels and copies.
    pub kernel_names: Vec<String>,
    /// Timed calls. An async call has one for each poll.
    pub calls: Vec<CallSpan>,
    /// Kernels and copies, with `GPU_TIMED_KERNELS=1`.
    pub kernels: Vec<KernelSpan>,
    /// How many spans were left out because the timeline was full.
    pub left_out: u64,
}

/// One timed call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallSpan {
    /// Its index in [`Report::tree`](super::Report::tree).
    pub node: usize,
    /// Whether it was a warm-up call.
    pub warmup: bool,
    /// Its index in [`Timeline::threads`]. With none, the call has no host times.
    pub thread: Option<usize>,
    /// When it began on the host.
    pub start_ns: Nanos,
    /// When it returned.
    pub end_ns: Nanos,
    /// Where its work ran: one span for each stream that it used.
    pub gpu: Vec<GpuSpan>,
}

/// A stretch of time on a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GpuSpan {
    /// Its index in [`Timeline::streams`].
    pub stream: usize,
    /// When it began.
    pub start_ns: Nanos,
    /// When it ended.
    pub end_ns: Nanos,
}

/// One run of a kernel or copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelSpan {
    /// Its index in [`Timeline::kernel_names`].
    pub name: usize,
    /// Where and when it ran.
    pub span: GpuSpan,
}
