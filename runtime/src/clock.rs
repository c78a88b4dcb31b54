//! The host's clock: the processor's counter where it is reliable.

use std::sync::LazyLock;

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
