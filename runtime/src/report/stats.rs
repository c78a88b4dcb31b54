//! Summary statistics of a set of times.

use serde::{Deserialize, Serialize};

use super::{Nanos, Sketch, SketchBuilder};

/// Statistics of at least one time. Counts, total, min and max are exact; quantiles are within 0.2%.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// The sum of the times, leaving out calls made inside another call of the same function.
    pub total: Nanos,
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
        stats.min = stats.min.min(other.min);
        stats.max = stats.max.max(other.max);
    }

    pub(super) fn update_quantiles(&mut self) {
        [self.p50, self.p95, self.p99] = [0.5, 0.95, 0.99].map(|q| self.quantile(q));
    }
}

/// Takes times one by one, in bounded memory.
#[derive(Debug, Default)]
pub(crate) struct StatsBuilder {
    count: u64,
    total: Nanos,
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
        if self.count == 0 {
            (self.first, self.min) = (time, time);
        }
        self.count += 1;
        if !recursive {
            self.total += time;
        }
        self.min = self.min.min(time);
        self.max = self.max.max(time);
        let difference = time.0.wrapping_sub(self.first.0).cast_signed() as f64;
        self.sum += difference;
        self.sum_of_squares += difference * difference;
        self.sketch.add(time.0);
    }

    pub(crate) fn build(&self) -> Option<Stats> {
        if self.count == 0 {
            return None;
        }
        let mean_difference = self.sum / self.count as f64;
        let variance = self.sum_of_squares / self.count as f64 - mean_difference.powi(2);
        let mut stats = Stats {
            total: self.total,
            mean: self.first.0 as f64 + mean_difference,
            stddev: variance.max(0.0).sqrt(),
            min: self.min,
            p50: self.min,
            p95: self.min,
            p99: self.min,
            max: self.max,
            count: self.count,
            sketch: self.sketch.build(),
        };
        stats.update_quantiles();
        Some(stats)
    }
}
