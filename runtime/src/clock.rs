//! The two clocks that the host reads: its own, and that of CUPTI's activity records.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::report::Nanos;

/// A reading of the host's clock, in nanoseconds: the processor's counter where it is reliable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    #[inline]
    pub(crate) fn now() -> Self {
        static CLOCK: LazyLock<quanta::Clock> = LazyLock::new(quanta::Clock::new);
        Self(CLOCK.delta_as_nanos(0, CLOCK.raw()))
    }

    /// The time since `earlier`, or zero if that is later.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Nanos {
        Nanos(self.0.saturating_sub(earlier.0))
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

/// A time on the clock of activity records, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timestamp(pub(crate) u64);

impl Timestamp {
    /// Stands for a reading that was not taken, and comes before every other.
    pub(crate) const UNREAD: Self = Self(0);

    /// The time since `earlier`, or zero if that is later.
    pub(crate) fn since(self, earlier: Self) -> Nanos {
        Nanos(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn after(self, time: Nanos) -> Self {
        Self(self.0 + time.0)
    }
}

/// From a start to an end.
pub(crate) type Interval = (Timestamp, Timestamp);

/// One instant on both clocks, which converts times near it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub(crate) tick: Tick,
    pub(crate) timestamp: Timestamp,
}

impl Moment {
    pub(crate) fn timestamp_at(self, tick: Tick) -> Timestamp {
        Timestamp((self.timestamp.0 + tick.0).saturating_sub(self.tick.0))
    }

    pub(crate) fn tick_at(self, timestamp: Timestamp) -> Tick {
        Tick((self.tick.0 + timestamp.0).saturating_sub(self.timestamp.0))
    }
}
