//! What a report says of a GPU.

use serde::{Deserialize, Serialize};

/// A GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// Its number in the process.
    pub ordinal: u32,
    /// Its product name.
    pub name: String,
    /// The most that its memory can deliver, going by the clock and the width of the bus.
    #[serde(default)]
    pub peak_bytes_per_second: Option<u64>,
}
