//! Why a call has no GPU time, or one that may be too short.

use serde::{Deserialize, Serialize};

/// Why a call was counted but not measured on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// There is no usable CUDA driver or device.
    NoDriver,
    /// No stream was named, and launches could not be watched.
    NoStream,
    /// The call queued nothing on the GPU.
    NoGpuWork,
    /// Sampling passed over it.
    SampledOut,
    /// It ran while a graph was being captured, so its work did not run then.
    Captured,
    /// Its work went to another stream than the one being timed. Only in reports of version 0.1.
    OtherStream,
    /// Its function had never queued anything before, so it was not being timed. Likewise.
    FirstWork,
    /// Its stream was destroyed before it returned.
    StreamDestroyed,
    /// Its context was destroyed or reset before the time could be read.
    ContextDestroyed,
    /// The driver returned an error, as it does for everything after a kernel fault.
    DriverError,
    /// It was being timed from kernel records, and CUPTI gave none for some of its work.
    NoRecords,
    /// Two replays of one capture ran at once. Only in reports of version 0.1.
    OverlappingReplays,
    /// The GPU had not finished its work when the report was made.
    Unfinished,
    /// It had not returned when the report was made.
    StillRunning,
    /// Its future was dropped before it completed.
    Cancelled,
    /// Too many earlier calls were still waiting for the GPU.
    Backlog,
    /// It was nested too deeply in other timed calls.
    TooDeep,
    /// There were too many labels or call paths to give it a row.
    TooManyRows,
    /// Its span was entered on one thread and exited on another.
    ChangedThread,
}

/// Why a call's GPU time is a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shortfall {
    /// Another thread launched work meanwhile that may have been for it.
    OtherThreads,
    /// It was timed from kernel records, and work that has none hides where it began or ended.
    UntracedWork,
}
