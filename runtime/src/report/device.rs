//! What a report says of a GPU.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Nanos;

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
    /// How long its clocks were held down. `None` without NVML, or if the run was too short to tell.
    #[serde(default)]
    pub throttling: Option<Throttling>,
}

/// The time for which a GPU's clocks were held down.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Throttling {
    /// The part of the run that was observed. It leaves out long pauses in the timed work.
    pub observed_ns: Nanos,
    /// The part of that for each cause that the GPU counts. They may overlap.
    pub throttled_ns: BTreeMap<Throttle, Nanos>,
}

/// What held a GPU's clocks down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Throttle {
    /// The driver kept it within its power limit.
    PowerCap,
    /// The driver kept it, or its memory, within its operating temperature.
    Thermal,
    /// It was so hot that the hardware at least halved the clocks.
    HardwareThermal,
    /// The power supply had the hardware at least halve the clocks.
    PowerBrake,
    /// It kept pace with a slower GPU of its sync boost group.
    SyncBoost,
}
