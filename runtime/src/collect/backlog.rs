//! How much is waiting for the GPU, against its limit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::limits;

/// Calls that wait for their markers.
pub(crate) static EVENT_BACKLOG: Backlog = Backlog::new(limits::PENDING_CALLS);
/// Log items that wait for kernel records.
pub(crate) static TRACE_BACKLOG: Backlog = Backlog::new(limits::TRACE_ITEMS);

pub(crate) struct Backlog {
    waiting: AtomicUsize,
    limit: usize,
}

impl Backlog {
    const fn new(limit: usize) -> Self {
        Self { waiting: AtomicUsize::new(0), limit }
    }

    #[inline]
    pub(super) fn add_one(&self) {
        self.waiting.fetch_add(1, Relaxed);
    }

    pub(super) fn remove(&self, done: usize) {
        self.waiting.fetch_sub(done, Relaxed);
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        self.waiting() < self.limit
    }

    /// Whether there is far more than a GPU's queue holds.
    #[inline]
    pub(super) fn is_piling_up(&self) -> bool {
        self.waiting() > self.limit / 8
    }
}
