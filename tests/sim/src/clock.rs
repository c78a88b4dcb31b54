//! Time, kept twice.
//!
//! Readings come from a virtual clock. Each host thread has its own, which moves only when the
//! thread waits for the GPU or calls `simPause`, so a busy machine cannot change a reading.
//! Whether work has finished is decided on the real clock, so polling works.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::gate::Gate;

/// How often a wait looks at its gate.
pub const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// Where the GPU's clock starts. The real one counts from 1970, which overflows careless sums.
pub const EPOCH: u64 = 1_700_000_000_000_000_000;

/// A point in time on both clocks, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub reading: u64,
    pub real: u64,
    /// It is not reached while this is closed, whatever the real clock says.
    pub gate: Option<&'static Gate>,
}

impl Moment {
    /// When work behind a fault finishes.
    pub const NEVER: Self = Self { reading: 1 << 62, real: 1 << 62, gate: None };

    pub fn max(self, other: Self) -> Self {
        Self {
            reading: self.reading.max(other.reading),
            real: self.real.max(other.real),
            gate: Gate::both(self.gate, other.gate),
        }
    }

    pub fn after(self, nanos: u64) -> Self {
        Self { reading: self.reading + nanos, real: self.real + nanos, ..self }
    }

    pub fn is_reached(self) -> bool {
        self.real <= real_now() && self.gate.is_none_or(Gate::is_open)
    }

    pub fn is_never(self) -> bool {
        self.real >= Self::NEVER.real
    }

    pub fn sleep_until(self) {
        std::thread::sleep(Duration::from_nanos(self.real.saturating_sub(real_now())));
        while !self.is_reached() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

pub fn real_now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}
