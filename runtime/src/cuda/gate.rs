//! Keeps the host from destroying a handle while one of our threads is using it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

const CLOSED: u32 = 1 << 31;

/// A user can only be slow inside the driver, where it may be waiting for the closing thread.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Counts the users of a handle, and admits none once it is closed.
#[derive(Debug, Default)]
pub(super) struct Gate(AtomicU32);

/// The right to use the handle.
pub(super) struct Pass<'a>(&'a Gate);

impl Gate {
    #[inline]
    pub(super) fn enter(&self) -> Option<Pass<'_>> {
        let before = self.0.fetch_add(1, Ordering::Acquire);
        let pass = Pass(self);
        (before & CLOSED == 0).then_some(pass)
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.0.load(Ordering::Acquire) & CLOSED != 0
    }

    /// Returns when the present users have left.
    pub(super) fn close(&self) {
        if self.0.fetch_or(CLOSED, Ordering::AcqRel) & !CLOSED == 0 {
            return;
        }
        let began = Instant::now();
        while self.0.load(Ordering::Acquire) != CLOSED && began.elapsed() < LONGEST_WAIT {
            std::thread::yield_now();
        }
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Release);
    }
}
