//! Whether the host sets the pace, so that events cannot cost dependent launches their overlap.
//!
//! An event can hold up the GPU only by as much as its call runs on after the host has left it.

use crate::clock::Tick;
use crate::report::Nanos;

/// A call's last kernel ends this much after the call, even on an idle GPU.
const LATENCY: Nanos = Nanos(10_000);
/// A verdict takes this long and so many calls.
const EVIDENCE: (Nanos, u64) = (Nanos(100_000_000), 16);
/// The part of the time that measured calls may run on for.
const MOST_OVERRUN: f64 = 0.01;

#[derive(Default)]
pub(super) struct Pace {
    since: Tick,
    calls: u64,
    overrun: Nanos,
    is_the_hosts: bool,
}

impl Pace {
    #[inline]
    pub(super) fn add(&mut self, gpu: Nanos, host: Nanos) {
        self.calls += 1;
        self.overrun += gpu.since(host + LATENCY);
    }

    pub(super) fn is_the_hosts(&mut self, now: Tick) -> bool {
        let elapsed = now.since(self.since);
        let allowed = MOST_OVERRUN * elapsed.clamp(EVIDENCE.0, Nanos(10 * EVIDENCE.0.0)).0 as f64;
        let has_overrun = self.overrun.0 as f64 > allowed;
        if has_overrun || (elapsed >= EVIDENCE.0 && self.calls >= EVIDENCE.1) {
            *self = Self { since: now, is_the_hosts: !has_overrun, ..Self::default() };
        }
        self.is_the_hosts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds a call of 20 µs on the host in each of the milliseconds, and gives the last verdict.
    fn run(pace: &mut Pace, millis: std::ops::Range<u64>, gpu: Option<u64>) -> bool {
        millis.fold(false, |_, milli| {
            gpu.inspect(|&micros| pace.add(Nanos(micros * 1_000), Nanos(20_000)));
            pace.is_the_hosts(Tick(milli * 1_000_000))
        })
    }

    #[test]
    fn it_takes_long_to_trust_and_little_to_doubt() {
        let pace = &mut Pace::default();
        assert!(!run(pace, 0..90, Some(25)));
        assert!(run(pace, 90..110, Some(25)));
        assert!(!run(pace, 110..120, Some(200)));
        assert!(!run(pace, 120..1_000, Some(200)));
    }

    #[test]
    fn a_pause_is_no_evidence() {
        assert!(!run(&mut Pace::default(), 0..1_000, None));
    }
}
