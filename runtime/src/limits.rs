//! The bounds on memory. Past one, calls are counted and the summary says so.

/// Calls that may wait for the GPU at once.
pub(crate) const PENDING_CALLS: usize = 65_536;
/// Launches that wait for activity records, and records that wait for their turn.
pub(crate) const PENDING_RECORDS: usize = 131_072;
/// How deeply timed calls may nest on one thread.
pub(crate) const DEPTH: usize = 128;
/// Different labels of one function.
pub(crate) const LABELS: usize = 256;
/// Nodes in the call tree.
pub(crate) const NODES: usize = 8_192;
/// Spans in the timeline.
pub(crate) const TIMELINE_SPANS: usize = 200_000;
/// Bytes of a label. The rest is cut off.
pub(crate) const LABEL_BYTES: usize = 256;
/// Different kernel names.
pub(crate) const KERNEL_NAMES: usize = 8_192;
/// Blocks of device memory that are followed until they are freed.
pub(crate) const MEMORY_BLOCKS: usize = 131_072;
