//! The time covered by intervals that may overlap, in bounded memory.

use crate::report::Nanos;

/// Intervals come in launch order, which runs at most a launch queue's depth ahead of time order.
const MOST_KEPT: usize = 8192;

#[derive(Default)]
pub(super) struct Coverage {
    /// Disjoint and ascending.
    recent: Vec<(u64, u64)>,
    /// The length of the intervals that were folded away, and where the last of them ended.
    older: u64,
    older_end: u64,
}

impl Coverage {
    pub(super) fn add(&mut self, (start, end): (u64, u64)) {
        let mut merged = (start.max(self.older_end), end.max(self.older_end));
        let first = self.recent.partition_point(|known| known.1 < merged.0);
        let last = self.recent.partition_point(|known| known.0 <= merged.1);
        for known in &self.recent[first..last] {
            merged = (merged.0.min(known.0), merged.1.max(known.1));
        }
        self.recent.splice(first..last, [merged]);
        if self.recent.len() > MOST_KEPT {
            for (start, end) in self.recent.drain(..MOST_KEPT / 2) {
                self.older += end - start;
                self.older_end = end;
            }
        }
    }

    pub(super) fn total(&self) -> Nanos {
        Nanos(self.older + self.recent.iter().map(|(start, end)| end - start).sum::<u64>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_count_once_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut coverage = Coverage::default();
            let mut covered = [false; 300];
            for _ in 0..random.usize(1..30) {
                let start = random.usize(..280);
                let end = start + random.usize(1..20);
                covered[start..end].fill(true);
                coverage.add((start as u64, end as u64));
            }
            assert_eq!(coverage.total().0, covered.iter().filter(|&&set| set).count() as u64);
        }
    }

    #[test]
    fn a_long_call_keeps_its_total_in_bounded_memory() {
        let mut coverage = Coverage::default();
        (0..100_000).for_each(|kernel| coverage.add((kernel * 10, kernel * 10 + 7)));
        assert_eq!(coverage.total(), Nanos(700_000));
        assert!(coverage.recent.len() <= MOST_KEPT);
    }
}
