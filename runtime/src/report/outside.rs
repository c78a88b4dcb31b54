//! GPU work that belongs to no timed call.

use serde::{Deserialize, Serialize};

use super::{Kernel, Nanos};

/// The kernels and copies that belong to no timed call. Times are estimated from the traced ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outside {
    /// Their part of all kernel and copy time, from 0 to 1.
    pub share: f64,
    /// Their time.
    pub total_ns: Nanos,
    /// The time of those that do belong to a timed call.
    pub timed_ns: Nanos,
    /// If the budget was exceeded, all of this covers the run only up to then.
    pub until_ns: Option<Nanos>,
    /// The threads that launched most of it, heaviest first.
    pub threads: Vec<String>,
    /// The heaviest of them.
    pub kernels: Vec<Kernel>,
}

impl Outside {
    const MOST_THREADS: usize = 4;

    pub(crate) fn add(&mut self, other: Self) {
        self.total_ns += other.total_ns;
        self.timed_ns += other.timed_ns;
        self.share = self.total_ns.0 as f64 / (self.total_ns + self.timed_ns).0.max(1) as f64;
        self.until_ns = self.until_ns.into_iter().chain(other.until_ns).min();
        for thread in other.threads {
            if self.threads.len() < Self::MOST_THREADS && !self.threads.contains(&thread) {
                self.threads.push(thread);
            }
        }
        Kernel::merge(&mut self.kernels, &other.kernels);
        Kernel::keep_heaviest(&mut self.kernels);
    }
}
