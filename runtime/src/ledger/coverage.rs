//! The time covered by intervals that may overlap, in bounded memory.

use crate::clock::{Interval, Timestamp};
use crate::report::Nanos;

/// Intervals come in launch order, which runs at most a launch queue's depth ahead of time order.
const MOST_KEPT: usize = 8192;

#[derive(Default)]
pub(super) struct Coverage {
    /// Disjoint and ascending.
    recent: Vec<Interval>,
    /// The length of the intervals that were folded away, and the range that they lie in.
    older: Nanos,
    older_range: Interval,
}

impl Coverage {
    pub(super) fn add(&mut self, (start, end): Interval) {
        let (older_start, older_end) = self.older_range;
        self.older = self.older.max(end.min(older_end).since(start.max(older_start)));
        self.older += end.min(older_start).since(start);
        self.older_range.0 = if start < end { older_start.min(start) } else { older_start };
        let mut merged = (start.max(older_end), end);
        if merged.0 >= merged.1 {
            return;
        }
        let first = self.recent.partition_point(|known| known.1 < merged.0);
        let last = self.recent.partition_point(|known| known.0 <= merged.1);
        for known in &self.recent[first..last] {
            merged = (merged.0.min(known.0), merged.1.max(known.1));
        }
        self.recent.splice(first..last, [merged]);
        if self.recent.len() > MOST_KEPT {
            if older_end == Timestamp::UNREAD {
                self.older_range.0 = self.recent[0].0;
            }
            for (start, end) in self.recent.drain(..MOST_KEPT / 2) {
                self.older += end.since(start);
                self.older_range.1 = end;
            }
        }
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        // What was folded away cannot be added to another's, so the longer history is kept.
        if self.recent.is_empty() || other.older > self.older {
            std::mem::swap(self, &mut other);
        }
        other.recent.into_iter().for_each(|interval| self.add(interval));
    }

    pub(super) fn intervals(&self) -> &[Interval] {
        &self.recent
    }

    pub(super) fn total(&self) -> Nanos {
        self.older + self.recent.iter().map(|&(start, end)| end.since(start)).sum()
    }

    /// How much of an interval is covered. Where it reaches into what was folded away, at most this much.
    pub(super) fn within(&self, (from, until): Interval) -> Nanos {
        let overlap = |(start, end): Interval| end.min(until).since(start.max(from));
        let first = self.recent.partition_point(|known| known.1 <= from);
        let recent = self.recent[first..].iter().take_while(|known| known.0 < until);
        overlap(self.older_range).min(self.older) + recent.copied().map(overlap).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(start: usize, end: usize) -> Interval {
        (Timestamp(start as u64), Timestamp(end as u64))
    }

    #[test]
    fn overlaps_count_once_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut halves = [Coverage::default(), Coverage::default()];
            let mut covered = [false; 300];
            for _ in 0..random.usize(1..30) {
                let start = random.usize(..280);
                let end = start + random.usize(..20);
                covered[start..end].fill(true);
                halves[random.usize(..2)].add(between(start, end));
            }
            let [mut coverage, other] = halves;
            coverage.merge(other);
            let count = |part: &[bool]| Nanos(part.iter().filter(|&&set| set).count() as u64);
            assert_eq!(coverage.total(), count(&covered));
            assert_eq!(coverage.within(between(90, 200)), count(&covered[90..200]));
        }
    }

    #[test]
    fn a_long_call_keeps_its_total_in_bounded_memory() {
        let mut coverage = Coverage::default();
        (1..=100_000).for_each(|kernel| coverage.add(between(kernel * 10, kernel * 10 + 7)));
        assert_eq!(coverage.total(), Nanos(700_000));
        assert_eq!(coverage.within(between(0, 2_000_000)), Nanos(700_000));
        assert!(coverage.recent.len() <= MOST_KEPT);
        coverage.add(between(5, 2_000_000));
        assert_eq!(coverage.total(), Nanos(1_999_995));
    }
}
