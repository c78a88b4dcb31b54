//! The host's clock: the processor's counter where it is reliable.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::report::Nanos;

static CLOCK: LazyLock<quanta::Clock> = LazyLock::new(quanta::Clock::new);

/// A raw reading of the host's clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tick(u64);

impl Tick {
    #[inline]
    pub(crate) fn now() -> Self {
        Self(CLOCK.raw())
    }

    /// The time since `earlier`, or zero if that is later.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Nanos {
        Nanos(CLOCK.delta_as_nanos(earlier.0, self.0))
    }
}

/// A [`Tick`] that one thread sets and another reads.
pub(crate) struct SharedTick(AtomicU64);

impl SharedTick {
    pub(crate) fn new(tick: Tick) -> Self {
        Self(AtomicU64::new(tick.0))
    }

    pub(crate) fn get(&self) -> Tick {
        Tick(self.0.load(Relaxed))
    }

    pub(crate) fn set(&self, tick: Tick) {
        self.0.store(tick.0, Relaxed);
    }
}
