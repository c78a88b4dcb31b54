//! From rounds to rows of a Markdown table.

use std::fmt::{self, Display};
use std::time::Duration;

use gpu_timed::report::Reason;

use crate::round::{Round, quantile};

/// The heading for [`Cost::row`].
pub const HEADING: &str = "\
| Case | Way | Added per call | Spread | Slowdown | × pair | Closing | Readings | Median |
|---|---|--:|--:|--:|--:|--:|---|--:|";

/// Nanoseconds, shown in a unit that fits.
pub struct Time(pub f64);

impl Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.abs() {
            size if size.is_nan() => Ok(()),
            ..1e3 => write!(out, "{:.1} ns", self.0),
            ..1e5 => write!(out, "{:.2} µs", self.0 / 1e3),
            _ => write!(out, "{:.3} ms", self.0 / 1e6),
        }
    }
}

/// What one way adds to one case. Every figure is a median over the rounds.
#[derive(Clone, Debug)]
pub struct Cost {
    /// Added wall time per call.
    pub added_ns: f64,
    /// Half the interquartile range of that.
    pub spread_ns: f64,
    /// Untimed wall time per call.
    pub untimed_ns: f64,
    /// The time per round that closing the timer took, which `added_ns` includes.
    pub closing_ns: f64,
    /// How many calls were measured per round.
    pub measured: f64,
    /// The median reading of the innermost timed function.
    pub innermost_ns: f64,
    /// The median reading of the outermost.
    pub outermost_ns: f64,
    /// What is wrong with the readings.
    pub fault: Option<String>,
}

impl Cost {
    /// Compares rounds of `calls` calls, and checks that each call was measured or `excused`.
    #[must_use]
    pub fn new(timed: &[Round], untimed: &[Round], calls: u64, excused: &[Reason]) -> Self {
        let per_call = |wall_ns: f64| wall_ns / calls as f64;
        let pairs = timed.iter().zip(untimed);
        let added = pairs.map(|(timed, untimed)| per_call(timed.wall_ns - untimed.wall_ns));
        let readings = timed.iter().filter_map(|round| round.readings.as_ref());
        let median_of = |pick: fn(f64, f64) -> f64| {
            let picked =
                readings.clone().filter_map(|read| read.medians_ns.iter().copied().reduce(pick));
            quantile(picked, 0.5)
        };
        let fault = readings.clone().find(|read| read.accounted_for(excused) != calls);
        Self {
            added_ns: quantile(added.clone(), 0.5),
            spread_ns: (quantile(added.clone(), 0.75) - quantile(added, 0.25)) / 2.0,
            untimed_ns: quantile(untimed.iter().map(|round| per_call(round.wall_ns)), 0.5),
            closing_ns: quantile(timed.iter().filter_map(|round| round.closing_ns), 0.5),
            measured: quantile(readings.clone().map(|read| read.count as f64), 0.5),
            innermost_ns: median_of(f64::min),
            outermost_ns: median_of(f64::max),
            fault: fault
                .map(|read| format!("{} of {calls} read, {:?}", read.count, read.unmeasured)),
        }
    }

    /// Notes a fault unless `reading_ns` is between `shortest` and `longest`.
    pub fn check(&mut self, reading_ns: f64, shortest: Duration, longest: Duration) {
        if !(shortest.as_nanos() as f64..=longest.as_nanos() as f64).contains(&reading_ns) {
            self.fault.get_or_insert(format!("median not in {shortest:.1?} to {longest:.1?}"));
        }
    }

    /// The added time as a share of the untimed run.
    #[must_use]
    pub fn slowdown(&self) -> f64 {
        self.added_ns / self.untimed_ns
    }

    /// The added time over that of `other`, which has no meaning unless `other` adds some.
    #[must_use]
    pub fn ratio_to(&self, other: &Self) -> Option<f64> {
        (other.added_ns > 0.0).then(|| self.added_ns / other.added_ns)
    }

    /// One line of the table.
    #[must_use]
    pub fn row(&self, case: &str, way: &str, pair: Option<&Self>, reading_ns: f64) -> String {
        let ratio = pair.and_then(|pair| self.ratio_to(pair));
        let readings = match &self.fault {
            Some(fault) => format!("WRONG: {fault}"),
            None if self.measured.is_nan() || self.measured == 0.0 => String::new(),
            None => format!("{:.0} ok", self.measured),
        };
        format!(
            "| {case} | {way} | {} | ±{} | {:.1}% | {} | {} | {readings} | {} |",
            Time(self.added_ns),
            Time(self.spread_ns),
            100.0 * self.slowdown(),
            ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
            Time(self.closing_ns),
            Time(reading_ns),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round::Readings;

    fn round(wall_ns: f64, count: u64) -> Round {
        let readings = Readings { count, medians_ns: vec![40e3, 10e3], ..Readings::default() };
        Round { wall_ns, closing_ns: None, readings: Some(readings) }
    }

    #[test]
    fn drift_and_an_outlier_leave_the_cost_alone() {
        let untimed = [1000.0, 2000.0, 3000.0, 4000.0, 5000.0].map(|wall| round(wall, 0));
        let timed = [1300.0, 2300.0, 90_000.0, 4300.0, 5300.0].map(|wall| round(wall, 10));
        let cost = Cost::new(&timed, &untimed, 10, &[]);
        assert_eq!((cost.added_ns, cost.spread_ns, cost.slowdown()), (30.0, 0.0, 0.1));
        assert_eq!((cost.innermost_ns, cost.outermost_ns, cost.fault), (10e3, 40e3, None));
    }

    #[test]
    fn a_lost_sample_or_a_short_or_missing_reading_is_a_fault() {
        let untimed = [round(1.0, 0), round(1.0, 0)];
        assert!(Cost::new(&[round(2.0, 10), round(2.0, 9)], &untimed, 10, &[]).fault.is_some());

        let [shortest, longest] = [10, 15].map(Duration::from_micros);
        for (reading_ns, wrong) in [(12e3, false), (8e3, true), (16e3, true), (f64::NAN, true)] {
            let mut cost = Cost::new(&[round(2.0, 10)], &untimed, 10, &[]);
            cost.check(reading_ns, shortest, longest);
            assert_eq!(cost.fault.is_some(), wrong, "{reading_ns}");
        }
    }
}
