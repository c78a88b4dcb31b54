//! Picks which calls of a function to measure on one thread, at random so that no cycle can bias it.

use super::budget::Era;
use crate::clock::Tick;
use crate::report::Nanos;

/// The budget measures at least one call in so many, so that a function that cools down is noticed.
const MOST_ONE_IN: f64 = 4_096.0;
/// Gaps grow no faster than this, so that a burst of calls cannot leave the rest of a run unsampled.
const GROWTH: f64 = 1.05;
/// How much of what was known carries over each time that a call is measured.
const MEMORY: f64 = 0.8;

/// How many calls are to be measured.
#[derive(Clone, Copy)]
pub(super) enum Rate {
    OneIn(u64),
    /// As many as cost this share of the wall time.
    Costing(f64),
}

#[derive(Default)]
pub(super) struct Sampler {
    /// How many calls to pass over before the next is measured.
    left: u64,
    /// The gap that `left` began as, and the rate that it was drawn for.
    gap: u64,
    one_in: u64,
    /// What that rate had grown to before the calls last slowed down.
    reached: u64,
    /// The share that it was drawn for, if the budget set it.
    share: Option<f64>,
    era: Era,
    /// When the gap was drawn or last reviewed, and what was left of it.
    reviewed: (Tick, u64),
    /// What the last measured call cost.
    pub(super) cost: Nanos,
    measured_at: Option<Tick>,
    /// Fading sums of the time that has passed, and of what measuring every call in it would have cost.
    elapsed: f64,
    full_cost: f64,
}

impl Sampler {
    #[inline]
    pub(super) fn is_in_gap(&mut self, era: Era, random: &mut fastrand::Rng) -> bool {
        self.left > 0 && (self.era == era || self.review(era, Tick::now(), random))
    }

    /// Draws the gap again if the calls have slowed down, lest it take in all the slow ones. That
    /// biases nothing, since each call's chance depends only on the past. Returns whether a gap is left.
    #[cold]
    fn review(&mut self, era: Era, now: Tick, random: &mut fastrand::Rng) -> bool {
        self.begin(era);
        if let Some(share) = self.share {
            let (since, left) = self.reviewed;
            let period = now.since(since).0 / (left - self.left + 1);
            let affordable = (self.cost.0 as f64 / (share * period as f64).max(1.0)).ceil() as u64;
            if affordable < self.one_in / 4 {
                // The next sample may be this very call, and must not seem to have come at once.
                let previous_call = Tick(now.0 - period);
                (self.elapsed, self.full_cost, self.measured_at) = (0.0, 0.0, Some(previous_call));
                self.reached = self.reached.max(self.one_in);
                self.draw(affordable, random);
            }
            self.reviewed = (now, self.left);
        }
        self.left > 0
    }

    #[inline]
    fn begin(&mut self, era: Era) {
        if era.was_renewed_since(self.era) {
            *self = Self { cost: self.cost, ..Self::default() };
        }
        self.era = era;
    }

    #[inline]
    fn draw(&mut self, one_in: u64, random: &mut fastrand::Rng) {
        self.gap = if one_in > 1 { geometric_gap(one_in, random) } else { 0 };
        (self.left, self.one_in) = (self.gap, one_in);
    }

    #[inline]
    pub(super) fn pass_over(&mut self) {
        self.left -= 1;
    }

    /// Notes that a call is measured, and returns how many calls it stands for.
    #[inline]
    pub(super) fn measure(
        &mut self,
        (rate, era): (Rate, Era),
        now: impl FnOnce() -> Tick,
        random: &mut fastrand::Rng,
    ) -> u32 {
        self.begin(era);
        let weight = self.one_in.max(1).try_into().unwrap_or(u32::MAX);
        let one_in;
        (one_in, self.share) = match rate {
            Rate::OneIn(one_in) => (one_in, None),
            Rate::Costing(share) => (self.one_in_costing(share, now()), Some(share)),
        };
        self.draw(one_in, random);
        self.reviewed = (self.measured_at.unwrap_or_default(), self.left);
        weight
    }

    fn one_in_costing(&mut self, share: f64, now: Tick) -> u64 {
        let Some(before) = self.measured_at.replace(now) else { return 1 };
        self.elapsed = MEMORY * self.elapsed + now.since(before).0 as f64;
        self.full_cost = MEMORY * self.full_cost + (self.cost.0 * (self.gap + 1)) as f64;
        let most =
            (self.one_in.max(1) as f64 * GROWTH).ceil().max(self.reached as f64).min(MOST_ONE_IN);
        (self.full_cost / (share * self.elapsed).max(1.0)).round().clamp(1.0, most) as u64
    }
}

/// How many calls come before the next that is measured, if each is with chance `1 / one_in`.
fn geometric_gap(one_in: u64, random: &mut fastrand::Rng) -> u64 {
    ((1.0 - random.f64()).ln() / (-1.0 / one_in as f64).ln_1p()) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The weight of each of the calls that are measured, when one comes every `period` nanoseconds.
    fn weights(rate: Rate, calls: u64, period: u64) -> Vec<u32> {
        let mut sampler = Sampler { cost: Nanos(10_000), ..Sampler::default() };
        let mut random = fastrand::Rng::with_seed(1);
        let measured = (0..calls).filter_map(|call| {
            if sampler.is_in_gap(Era(0), &mut random) {
                sampler.pass_over();
                return None;
            }
            Some(sampler.measure((rate, Era(0)), || Tick(call * period), &mut random))
        });
        measured.collect()
    }

    #[test]
    fn a_fixed_rate_measures_the_share_asked_for() {
        let measured = weights(Rate::OneIn(10), 100_000, 1).len();
        assert!((9_700..10_300).contains(&measured), "{measured}");
    }

    #[test]
    fn a_hot_function_costs_its_share_and_its_weights_add_up_to_its_calls() {
        let weights = weights(Rate::Costing(0.01), 1_000_000, 10_000);
        assert!((9_500..10_500).contains(&weights.len()), "{}", weights.len());
        assert!((950_000..1_050_000).contains(&weights.iter().sum::<u32>()));
    }

    #[test]
    fn no_sample_stands_for_much_of_a_run() {
        let weights = weights(Rate::Costing(1e-6), 10_000, 1);
        assert!(weights.iter().all(|&weight| weight < 1_000), "{weights:?}");
    }

    #[test]
    fn slow_calls_after_many_quick_ones_are_measured() {
        for seed in 0..20 {
            let mut sampler = Sampler { cost: Nanos(5_000), ..Sampler::default() };
            let (mut random, mut now, mut slow_samples) = (fastrand::Rng::with_seed(seed), 0, 0);
            for call in 0..200_100 {
                let (is_slow, era) = (call >= 200_000, Era(now / 5_000_000));
                if sampler.left > 0
                    && (sampler.era == era || sampler.review(era, Tick(now), &mut random))
                {
                    sampler.pass_over();
                } else {
                    sampler.measure((Rate::Costing(0.0025), era), || Tick(now), &mut random);
                    slow_samples += u32::from(is_slow);
                }
                now += if is_slow { 5_000_000 } else { 3_000 };
            }
            assert!(slow_samples > 90, "{slow_samples} of 100 with seed {seed}");
        }
    }

    #[test]
    fn a_call_that_is_measured_at_its_review_keeps_the_new_rate() {
        let mut random = fastrand::Rng::with_seed(1);
        let (cost, share) = (Nanos(5_000), 0.0025);
        let mut sampler =
            Sampler { cost, left: 900, one_in: 1_000, share: Some(share), ..Sampler::default() };
        sampler.reviewed = (Tick(0), 901);
        let now = Tick(10_000_000);
        assert!(!sampler.review(Era(1), now, &mut random));
        sampler.measure((Rate::Costing(share), Era(1)), || now, &mut random);
        assert_eq!(sampler.one_in, 1);
    }

    #[test]
    fn a_rare_function_is_measured_on_every_call() {
        assert_eq!(weights(Rate::Costing(0.01), 1_000, 1_000_000), [1; 1_000]);
    }
}
