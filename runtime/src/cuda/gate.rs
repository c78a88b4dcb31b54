//! Keeps the host from destroying or capturing a handle while one of our threads is using it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

const CLOSED: u32 = 1 << 31;

/// Counts the users of a handle, and admits none once it is closed.
#[derive(Debug, Default)]
pub(super) struct Gate(AtomicU32);

/// The right to use the handle.
pub(super) struct Pass<'a>(&'a Gate);

impl Gate {
    #[inline]
    pub(super) fn enter(&self) -> Option<Pass<'_>> {
        let before = self.0.fetch_add(1, SeqCst);
        let pass = Pass(self);
        (before & CLOSED == 0).then_some(pass)
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.0.load(SeqCst) & CLOSED != 0
    }

    pub(super) fn close(&self) {
        if self.0.fetch_or(CLOSED, SeqCst) & !CLOSED != 0 {
            self.drain();
        }
    }

    /// Returns when the present users have left. They may be inside the driver, so the caller must
    /// hold none of its locks.
    pub(super) fn drain(&self) {
        while self.0.load(SeqCst) & !CLOSED != 0 {
            std::thread::sleep(Duration::from_micros(5));
        }
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_waits_for_a_slow_user_and_admits_no_other() {
        let gate = Gate::default();
        let pass = gate.enter().unwrap();
        std::thread::scope(|scope| {
            let closing = scope.spawn(|| gate.close());
            std::thread::sleep(Duration::from_millis(1_200));
            assert!(!closing.is_finished() && gate.enter().is_none());
            drop(pass);
        });
    }
}
