//! Summary statistics of a set of times.

use serde::{Deserialize, Serialize};

use super::{Nanos, Sketch, SketchBuilder};

/// Statistics of at least one time. Counts, total, min and max are exact; quantiles are within 0.2%.
///
/// Under sampling, the mean, deviation and distribution weigh each time by the calls that it stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// The sum of the times, leaving out calls made inside another call of the same function.
    pub total: Nanos,
    /// An estimate of what the calls that sampling passed over would add to the total.
    #[serde(default)]
    pub passed_over: Nanos,
    /// The mean of all the times, in nanoseconds.
    pub mean: f64,
    /// Their population standard deviation, in nanoseconds.
    pub stddev: f64,
    /// The shortest.
    pub min: Nanos,
    /// The median.
    pub p50: Nanos,
    /// The 95th percentile.
    pub p95: Nanos,
    /// The 99th percentile.
    pub p99: Nanos,
    /// The longest.
    pub max: Nanos,
    /// How many times there are.
    pub count: u64,
    /// Their distribution.
    pub sketch: Sketch,
}

impl Stats {
    /// With the calls that sampling passed over.
    pub(crate) fn estimated_total(&self) -> Nanos {
        self.total + self.passed_over
    }

    /// The time that the share `q` of all times do not exceed.
    #[must_use]
    pub fn quantile(&self, q: f64) -> Nanos {
        self.sketch.quantile(q).map_or(self.max, |value| Nanos(value).max(self.min).min(self.max))
    }

    /// Adds the times of `other` to `into`, all but the sketch and the quantiles.
    pub(super) fn add(into: &mut Option<Self>, other: Option<&Self>) {
        let Some(other) = other else { return };
        let Some(stats) = into else {
            *into = Some(Self { sketch: Sketch::default(), ..other.clone() });
            return;
        };
        let share = other.count as f64 / (stats.count as f64 + other.count as f64).max(1.0);
        let gap = other.mean - stats.mean;
        let within = (1.0 - share) * stats.stddev.powi(2) + share * other.stddev.powi(2);
        stats.stddev = (within + share * (1.0 - share) * gap * gap).sqrt();
        stats.mean += share * gap;
        stats.count = stats.count.saturating_add(other.count);
        stats.total += other.total;
        stats.passed_over += other.passed_over;
        stats.min = stats.min.min(other.min);
        stats.max = stats.max.max(other.max);
    }

    pub(super) fn update_quantiles(&mut self) {
        [self.p50, self.p95, self.p99] = [0.5, 0.95, 0.99].map(|q| self.quantile(q));
    }
}

/// Takes times one by one, in bounded memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct StatsBuilder {
    count: u64,
    weight: u64,
    total: Nanos,
    /// The calls that the times stand for besides their own, and their time.
    others: (u64, f64),
    /// The measured calls, also those that took no time.
    calls: u64,
    min: Nanos,
    max: Nanos,
    /// Sums are of differences from the first time, which keeps them small and so precise.
    first: Nanos,
    sum: f64,
    sum_of_squares: f64,
    sketch: SketchBuilder,
}

impl StatsBuilder {
    /// A `recursive` time is already inside another, so it stays out of the total.
    #[inline]
    pub(crate) fn add(&mut self, time: Nanos, recursive: bool) {
        self.add_weighted(time, recursive, 1);
    }

    /// For a measured call that took no time on this clock, as those that it stands for did not.
    #[inline]
    pub(crate) fn add_nothing(&mut self, weight: u32) {
        self.calls += 1;
        self.others.0 += u64::from(weight - 1);
    }

    #[inline]
    pub(crate) fn add_weighted(&mut self, time: Nanos, recursive: bool, weight: u32) {
        if self.count == 0 {
            (self.first, self.min) = (time, time);
        }
        self.count += 1;
        self.weight += u64::from(weight);
        self.add_nothing(weight);
        if !recursive {
            self.total += time;
            self.others.1 += f64::from(weight - 1) * time.0 as f64;
        }
        self.min = self.min.min(time);
        self.max = self.max.max(time);
        let difference = time.0.wrapping_sub(self.first.0).cast_signed() as f64;
        self.sum += f64::from(weight) * difference;
        self.sum_of_squares += f64::from(weight) * difference * difference;
        self.sketch.add_weighted(time.0, weight.into());
    }

    /// The same with times of zero, up to so many times that stand for so many calls in all.
    pub(crate) fn padded_to(&self, (count, weight): (u64, u64)) -> Self {
        let (mut padded, zeros) = (self.clone(), count.saturating_sub(self.count));
        if self.count > 0 && zeros > 0 {
            let weight = weight.saturating_sub(self.weight).max(zeros);
            (padded.count, padded.calls, padded.min) = (count, count, Nanos(0));
            padded.weight += weight;
            padded.others.0 += weight - zeros;
            padded.sum -= weight as f64 * self.first.0 as f64;
            padded.sum_of_squares += weight as f64 * (self.first.0 as f64).powi(2);
            padded.sketch.add_weighted(0, weight);
        }
        padded
    }

    /// The total if each time stood for exactly as many calls as its weight.
    pub(crate) fn weighted_total(&self) -> f64 {
        self.total.0 as f64 + self.others.1
    }

    pub(crate) fn build(&self) -> Option<Stats> {
        self.build_passing_over(0)
    }

    pub(crate) fn build_passing_over(&self, calls: u64) -> Option<Stats> {
        if self.count == 0 {
            return None;
        }
        let mean_difference = self.sum / self.weight as f64;
        let variance = self.sum_of_squares / self.weight as f64 - mean_difference.powi(2);
        let (others, time_of_others) =
            if self.others.0 > 0 { self.others } else { (self.calls, self.total.0 as f64) };
        let mut stats = Stats {
            total: self.total,
            passed_over: Nanos((time_of_others / others as f64 * calls as f64) as u64),
            mean: self.first.0 as f64 + mean_difference,
            stddev: variance.max(0.0).sqrt(),
            min: self.min,
            p50: self.min,
            p95: self.min,
            p99: self.min,
            max: self.max,
            count: self.count,
            sketch: self.sketch.build().thinned_to(self.count),
        };
        stats.update_quantiles();
        Some(stats)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dense_start_does_not_outweigh_a_sampled_rest() {
        let mut builder = StatsBuilder::default();
        (0..2_000).for_each(|_| builder.add(Nanos(100), false));
        for _ in 0..50 {
            builder.add_weighted(Nanos(300), false, 1_000);
            builder.add_nothing(1_000);
        }
        let stats = builder.build_passing_over(99_900).unwrap();
        assert_eq!((stats.total, stats.passed_over), (Nanos(215_000), Nanos(49_950 * 300)));
        assert_eq!((stats.p50, stats.count, stats.sketch.count()), (Nanos(300), 2_050, 2_050));
        assert!((stats.mean - 15_200_000.0 / 52_000.0).abs() < 1e-6);
    }
}
