//! How a function's GPU time goes over a run: a cold start, or a drift.

use crate::clock::Tick;
use crate::report::{ColdStart, Drift, Nanos, Stats};

const EARLY_CALLS: usize = 32;
const MOST_PERIODS: usize = 32;
/// With fewer, chance alone could put the periods in order.
const LEAST_SAMPLES: u64 = 48;
/// Less than this is within what turning records on and waking the GPU add to a first call.
const LEAST_COLD_EXCESS: Nanos = Nanos(1_000_000);
/// Less than this is within the difference between the two clocks.
const LEAST_DRIFT: u64 = 10_000;

#[derive(Default)]
pub(super) struct Trend {
    /// The first samples, in the order that their calls began, which is not how they come in.
    early: Vec<(Tick, Nanos)>,
    later_max: Nanos,
    /// The time and the number of the calls in each period. A period is `1 << shift` calls.
    periods: Vec<(f64, f64)>,
    shift: u32,
    calls: u64,
}

impl Trend {
    #[inline]
    pub(super) fn add(&mut self, began: Tick, time: Nanos, weight: u32) {
        if self.early.len() < EARLY_CALLS || began < self.early[EARLY_CALLS - 1].0 {
            self.early.insert(self.early.partition_point(|it| it.0 <= began), (began, time));
            let overflow = self.early.drain(EARLY_CALLS.min(self.early.len())..);
            self.later_max = overflow.map(|it| it.1).fold(self.later_max, Nanos::max);
        } else {
            self.later_max = self.later_max.max(time);
        }
        while self.calls >> self.shift >= MOST_PERIODS as u64 {
            let join =
                |two: &[(f64, f64)]| two.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            (self.periods, self.shift) =
                (self.periods.chunks(2).map(join).collect(), self.shift + 1);
        }
        let period = (self.calls >> self.shift) as usize;
        self.periods.resize(period + 1, (0.0, 0.0));
        self.periods[period].0 += f64::from(weight) * time.0 as f64;
        self.periods[period].1 += f64::from(weight);
        self.calls += u64::from(weight);
    }

    /// If the first calls were slower than any other, and add a tenth or more to the mean.
    pub(super) fn cold_start(&self, all: &Stats, warmup_calls: u64) -> Option<ColdStart> {
        let times = self.early.iter().map(|&(_, time)| time);
        let cold = times.clone().take_while(|time| time.0 / 2 > all.p50.0).count();
        let excess: Nanos = times.clone().take(cold).map(|time| time.since(all.p50)).sum();
        let (&(_, first), warm_max) =
            (self.early.first()?, times.skip(cold).max()?.max(self.later_max));
        let distorts = excess > LEAST_COLD_EXCESS && excess.0 > all.estimated_total().0 / 11;
        (distorts && first > warm_max)
            .then_some(ColdStart { warmup: warmup_calls + cold as u64, first_ns: first })
    }

    /// If nearly every period of the last third differs from those of the first, typically by a tenth.
    pub(super) fn drift(&self, samples: u64) -> Option<Drift> {
        // The first period may be cold.
        let periods = self.periods.iter().skip(1).filter(|(_, calls)| *calls > 0.0);
        let means: Vec<_> = periods.map(|(time, calls)| Nanos((time / calls) as u64)).collect();
        let third =
            Some(means.len() / 3).filter(|&third| third >= 5 && samples >= LEAST_SAMPLES)?;
        let [early, late] = [&means[..third], &means[means.len() - third..]].map(|part| {
            let mut part = part.to_vec();
            part.sort_unstable();
            part
        });
        let (lowest, highest) = (third / 8, third - 1 - third / 8);
        let are_apart = early[highest] < late[lowest] || late[highest] < early[lowest];
        let drift = Drift { early_ns: early[third / 2], late_ns: late[third / 2] };
        (are_apart && drift.size() >= LEAST_DRIFT.max(drift.early_ns.0 / 10)).then_some(drift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::example::{MS, stats};

    /// The first call comes in late, as one that is timed from records does.
    fn findings(times: &[u64]) -> (Option<u64>, Option<Drift>) {
        let mut trend = Trend::default();
        for call in (1..times.len()).chain([0]) {
            trend.add(Tick(call as u64), Nanos(times[call]), 1);
        }
        let cold = trend.cold_start(&stats(times).unwrap(), 5);
        (cold.map(|cold| cold.warmup), trend.drift(times.len() as u64))
    }

    #[test]
    fn only_first_calls_that_distort_the_mean_are_cold() {
        let after = |first: &[u64], calls| [first, &vec![MS; calls]].concat();
        assert_eq!(findings(&after(&[90 * MS, 5 * MS], 100)), (Some(7), None));
        assert_eq!(findings(&after(&[90 * MS, 5 * MS], 10_000)), (None, None));
        assert_eq!(findings(&after(&[50 * MS], 99).repeat(3)), (None, None));
    }

    #[test]
    fn one_stalled_call_hides_no_drift() {
        let mut times: Vec<_> = (0..60).map(|call| 8 * MS + call * MS / 10).collect();
        times[4] = 30 * MS;
        assert!(findings(&times).1.is_some());
    }

    #[test]
    fn a_slow_rise_is_a_drift_and_noise_is_not() {
        let mut random = fastrand::Rng::with_seed(1);
        for calls in (60..2_000).step_by(20) {
            let mut times = |rise: u64| -> Vec<u64> {
                (0..calls).map(|call| MS + rise * call / calls + random.u64(..MS / 5)).collect()
            };
            assert_eq!(findings(&times(0)).1, None, "{calls} calls");
            let drift = findings(&times(MS)).1.expect("a drift");
            assert!((MS / 2..MS * 4 / 5).contains(&drift.size()), "{drift:?} in {calls} calls");
        }
    }
}
