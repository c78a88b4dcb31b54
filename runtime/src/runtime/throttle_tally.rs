//! Adds up one GPU's throttling from readings of its counters.

use std::time::{Duration, Instant};

use crate::cuda::Counters;
use crate::report::{Nanos, Throttling};

/// Readings stop while the GPU has no timed work, and some GPUs count that as time at the power cap.
const LONGEST_GAP: Duration = Duration::from_millis(2500);

pub(super) struct ThrottleTally {
    since: Instant,
    last: Option<(Instant, Counters)>,
    sum: Throttling,
}

impl ThrottleTally {
    /// Readings from before `since` will be ignored.
    pub(super) fn new(since: Instant) -> Self {
        Self { since, last: None, sum: Throttling::default() }
    }

    pub(super) fn add(&mut self, taken: Instant, counters: Counters) {
        if taken < self.since || counters.is_empty() {
            return;
        }
        if let Some((last_taken, last)) = &self.last
            && taken - *last_taken <= LONGEST_GAP
        {
            self.sum.observed_ns += Nanos::from(taken - *last_taken);
            for (cause, &count) in &counters {
                let growth = last.get(cause).map_or(Nanos(0), |&before| count.since(before));
                *self.sum.throttled_ns.entry(*cause).or_default() += growth;
            }
        }
        self.last = Some((taken, counters));
    }

    pub(super) fn figures(&self) -> Option<Throttling> {
        let mut sum = self.sum.clone();
        // The counters move in steps, so they can run a little ahead.
        sum.throttled_ns.values_mut().for_each(|time| *time = sum.observed_ns.min(*time));
        (sum.observed_ns.0 > 0).then_some(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Throttle;
    use crate::report::example::MS;

    /// The milliseconds observed and throttled after these readings, in a tally from the 100th on.
    fn after(readings: &[(u64, u64)]) -> Option<(u64, u64)> {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut tally = ThrottleTally::new(at(100));
        for &(taken, count) in readings {
            tally.add(at(taken), [(Throttle::PowerCap, Nanos(count * MS))].into());
        }
        let sum = tally.figures()?;
        Some((sum.observed_ns.0 / MS, sum.throttled_ns[&Throttle::PowerCap].0 / MS))
    }

    #[test]
    fn only_the_time_between_close_readings_after_the_start_counts() {
        assert_eq!(after(&[(50, 7000), (100, 7050)]), None);
        assert_eq!(
            after(&[(100, 7000), (1100, 7200), (9000, 15_000), (9500, 15_100)]),
            Some((1500, 300))
        );
    }

    #[test]
    fn a_counter_that_jumps_gives_no_more_than_was_observed() {
        assert_eq!(after(&[(100, 7000), (300, 7250)]), Some((200, 200)));
        assert_eq!(after(&[(100, 7000), (300, 0), (500, 30)]), Some((400, 30)));
    }
}
