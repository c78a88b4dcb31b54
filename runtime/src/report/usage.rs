//! What a function's calls do besides taking time.

use serde::{Deserialize, Serialize};

use super::Nanos;

/// Something that is counted in a function's calls, and in the timed calls inside them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Quantity {
    /// Kernels, copies and graphs that a call queues.
    LaunchesPerCall,
    /// How often a call's thread waits for the GPU. Waits with no launch between them count once.
    SyncsPerCall,
    /// How long the GPU stays idle after a sync, as far as the host could have used the wait.
    IdleNsPerSync,
    /// Bytes that a call copies.
    CopiedBytesPerCall,
    /// How long a kernel runs.
    NsPerKernel,
}

impl Quantity {
    pub(crate) const ALL: [Self; 5] = [
        Self::LaunchesPerCall,
        Self::SyncsPerCall,
        Self::IdleNsPerSync,
        Self::CopiedBytesPerCall,
        Self::NsPerKernel,
    ];
}

/// A mean, in a form that can be merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mean {
    /// The values added up.
    pub sum: u64,
    /// How many there are. Under sampling, each counts once for every call that it stands for.
    pub count: u64,
}

impl Mean {
    #[inline]
    pub(crate) fn add(&mut self, sum: u64, count: u64) {
        *self = Self { sum: self.sum.saturating_add(sum), count: self.count.saturating_add(count) };
    }

    /// The sum over the count.
    #[must_use]
    pub fn value(self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }
}

/// The most device memory that a process had from the driver at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeakMemory {
    /// On all its GPUs, without what the driver takes for itself.
    pub bytes: u64,
    /// Whether some allocations went unseen, as very frequent ones from pools do past the budget.
    pub is_lower_bound: bool,
}

/// First calls that were far slower than the rest, and distort the mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColdStart {
    /// The `warmup` that would leave them out.
    pub warmup: u64,
    /// The GPU time of the first of them.
    pub first_ns: Nanos,
}

/// A lasting change of a function's GPU time during the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drift {
    /// A typical call in the first third of its calls.
    pub early_ns: Nanos,
    /// The same in the last third.
    pub late_ns: Nanos,
}

impl Drift {
    pub(crate) fn size(self) -> u64 {
        self.early_ns.0.abs_diff(self.late_ns.0)
    }
}
