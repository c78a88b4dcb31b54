//! The one value that every output is made from. It knows nothing of CUDA.

mod device;
#[cfg(test)]
pub(crate) mod example;
mod function;
mod nanos;
mod outside;
mod reason;
mod saved;
mod sketch;
mod stats;
#[cfg(test)]
mod tests;
mod timeline;
mod usage;

use serde::{Deserialize, Serialize};

pub use device::{Device, Throttle, Throttling};
pub use function::{Function, Kernel, StreamUse, Throughput, Warmup};
pub use nanos::Nanos;
pub use outside::Outside;
pub use reason::{Reason, Shortfall};
pub use sketch::Sketch;
pub use stats::Stats;
pub use timeline::{CallSpan, GpuSpan, KernelSpan, Timeline};
pub use usage::{ColdStart, Drift, Mean, PeakMemory, Quantity};

pub(crate) use sketch::SketchBuilder;
pub(crate) use stats::StatsBuilder;

/// The version of the JSON format that this release writes.
pub const FORMAT: u32 = 1;

/// The name of a [`Reason`] or a [`Quantity`] in the JSON report, such as `no_stream`.
pub(crate) fn key_of(variant: impl Serialize) -> String {
    ser_write_json::to_string(&variant).unwrap_or_default().replace('"', "")
}

/// Everything measured so far. It prints as the summary and serialises as the JSON report.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON format.
    pub format: u32,
    /// Where the figures come from: one process, or several after a merge.
    pub processes: Vec<Process>,
    /// One entry per function and label, over all threads, devices and callers.
    pub functions: Vec<Function>,
    /// The call tree. A parent always comes before its children.
    pub tree: Vec<Node>,
    /// Annotated functions that no call reached.
    pub never_called: Vec<String>,
    /// What limited the measurement as a whole, and what to do about it.
    pub notes: Vec<Note>,
    /// When each call ran. Recorded only if an output needs it.
    pub timeline: Option<Timeline>,
    /// After a merge, how long each of [`processes`](Self::processes) spent in timed functions.
    pub loads: Vec<Load>,
    /// The GPU work that belongs to no timed call, if enough was traced to tell.
    pub outside: Option<Outside>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            format: FORMAT,
            processes: Vec::new(),
            functions: Vec::new(),
            tree: Vec::new(),
            never_called: Vec::new(),
            notes: Vec::new(),
            timeline: None,
            loads: Vec::new(),
            outside: None,
        }
    }
}

/// A process that was measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// The machine's name.
    pub host: String,
    /// The process id.
    pub pid: u32,
    /// The rank that MPI, Slurm or torchrun gave it.
    pub rank: Option<u32>,
    /// Wall time since the first timed call or the last reset.
    pub wall_ns: Nanos,
    /// The GPUs that timed calls used.
    pub devices: Vec<Device>,
    /// Zero if launches were not watched.
    #[serde(default)]
    pub peak_memory: PeakMemory,
}

/// The time of one process's outermost timed calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// On the GPU.
    pub gpu_ns: Nanos,
    /// On the CPU.
    pub host_ns: Nanos,
}

/// A function as reached through one chain of callers.
///
/// A function that calls itself directly stays in one node.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// The caller's index in [`Report::tree`].
    pub parent: Option<usize>,
    /// The figures of the calls that came this way.
    pub function: Function,
    /// GPU time of this node's warm-up calls that ran in a caller which was past its own warm-up.
    /// The caller's total includes it, so it is not the caller's self time.
    pub warmup_in_parent_ns: Nanos,
}

/// A condition that limited the measurement as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// What it is about.
    pub topic: Topic,
    /// The cause and the fix, in a sentence or two.
    pub text: String,
}

/// What a [`Note`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// CUDA is not usable, so there are host times only. Explains [`Reason::NoDriver`].
    Driver,
    /// CUPTI cannot be used in full, so there is no busy figure and streams may have to be named.
    Watching,
    /// A driver call failed. Explains [`Reason::DriverError`].
    DriverError,
    /// Replays of captured graphs went untimed or were lost. Only in reports of version 0.1.
    Graphs,
}
