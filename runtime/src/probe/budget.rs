//! Keeps what measuring costs under a share of the wall time.
//!
//! Costs are counted, not timed: most of them are inside the driver and on the GPU.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::clock::Tick;
use crate::report::Nanos;
use crate::sync::lock;

/// What each thing adds to a host-bound program, as measured on an H100 host.
pub(super) mod cost {
    use crate::report::Nanos;

    pub(in crate::probe) const CALL: Nanos = Nanos(120);
    /// More for a call with GPU work.
    pub(in crate::probe) const GPU_CALL: Nanos = Nanos(5_000);
    pub(in crate::probe) const CALLBACK: Nanos = Nanos(800);
    /// Turning callbacks on, and off again after a few more.
    pub(in crate::probe) const MUTING_TURN: Nanos = Nanos(3_000);
    pub(in crate::probe) const RECORD: Nanos = Nanos(1_200);
    /// Turning records on and off again.
    pub(in crate::probe) const TRACING_TURN: Nanos = Nanos(80_000);
}

/// So many calls past warm-up are measured whatever they cost.
const EXACT_CALLS: u64 = 2_000;
/// The cost may run this far ahead of the budget, so that a burst does not start sampling.
const GRACE: Nanos = Nanos(4_000_000);
const REVIEW_PERIOD: Nanos = Nanos(2_000_000);
/// Long enough to hold several samples of the dearest row.
const STEERING_PERIOD: Nanos = Nanos(100_000_000);
/// A program that resets more often would never be sampled.
const RENEWAL_PERIOD: Nanos = Nanos(1_000_000_000);
const TICK_PERIOD: Nanos = Nanos(5_000_000);
const LEAST_SHARE: f64 = 1e-6;

/// Changes every few milliseconds, and by more when the exact calls are renewed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Era(pub(super) u64);

impl Era {
    const RENEWAL: u64 = 1 << 40;

    pub(super) fn was_renewed_since(self, earlier: Self) -> bool {
        self.0 / Self::RENEWAL != earlier.0 / Self::RENEWAL
    }
}

#[derive(Default)]
pub(crate) struct Budget {
    spent: AtomicU64,
    calls: AtomicU64,
    is_exceeded: AtomicBool,
    /// An [`Era`].
    era: AtomicU64,
    ticked_at: AtomicU64,
    /// The bits of the share of wall time that each row may cost on each thread.
    row_share: AtomicU64,
    reviews: Mutex<Reviews>,
}

/// What had been spent by some time.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    pub(super) at: Tick,
    pub(super) spent: Nanos,
}

impl Account {
    /// How much more than `share` of the time since `earlier` has been spent. Below zero if less.
    pub(super) fn excess(self, earlier: Self, share: f64) -> f64 {
        self.spent.since(earlier.spent).0 as f64 - share * self.at.since(earlier.at).0 as f64
    }
}

#[derive(Default)]
struct Reviews {
    last: Option<Account>,
    debt: f64,
    steered: Account,
    renewed_at: Option<Tick>,
}

impl Budget {
    #[inline]
    pub(super) fn spent(&self) -> Nanos {
        Nanos(self.spent.load(Relaxed))
    }

    /// Whether measuring everything has proved too dear.
    #[inline]
    pub(super) fn is_exceeded(&self) -> bool {
        self.is_exceeded.load(Relaxed)
    }

    /// The share of wall time that one row may cost on one thread, unless every call is to be measured.
    #[inline]
    pub(super) fn row_share(&self) -> Option<f64> {
        (self.is_exceeded() && self.calls.load(Relaxed) >= EXACT_CALLS)
            .then(|| f64::from_bits(self.row_share.load(Relaxed)))
    }

    /// Has the next calls all measured, as at the start.
    pub(crate) fn renew_exact_calls(&self, now: Tick) {
        let renewed_at = &mut lock(&self.reviews).renewed_at;
        if renewed_at.is_none_or(|last| now.since(last) >= RENEWAL_PERIOD) {
            *renewed_at = Some(now);
            self.calls.store(0, Relaxed);
            self.era.fetch_add(Era::RENEWAL, Relaxed);
        }
    }

    /// For the worker. A call that is only counted cannot afford to read the clock.
    pub(crate) fn tick(&self, now: Tick) {
        if now.since(Tick(self.ticked_at.load(Relaxed))) >= TICK_PERIOD {
            self.ticked_at.store(now.0, Relaxed);
            self.era.fetch_add(1, Relaxed);
        }
    }

    #[inline]
    pub(super) fn era(&self) -> Era {
        Era(self.era.load(Relaxed))
    }

    /// Adds a thread's costs and measured calls. Returns the account if it was time for a review.
    pub(super) fn charge(
        &self,
        (cost, calls): (Nanos, u64),
        now: Tick,
        limit: f64,
    ) -> Option<Account> {
        let spent = Nanos(self.spent.fetch_add(cost.0, Relaxed) + cost.0);
        self.calls.fetch_add(calls, Relaxed);
        let (mut reviews, account) = (self.reviews.try_lock().ok()?, Account { at: now, spent });
        let last = *reviews.last.get_or_insert(account);
        if now.since(last.at) < REVIEW_PERIOD {
            return None;
        }
        reviews.last = Some(account);
        reviews.debt = (reviews.debt + account.excess(last, limit)).max(0.0);
        let aim = limit / 2.0;
        match self.row_share() {
            Some(_) if now.since(reviews.steered.at) < STEERING_PERIOD => return Some(account),
            Some(share) => {
                let actual = spent.since(reviews.steered.spent).0 as f64
                    / now.since(reviews.steered.at).0 as f64;
                let share = share * (aim / actual).clamp(0.1, 4.0).sqrt();
                self.row_share.store(share.max(LEAST_SHARE).min(aim).to_bits(), Relaxed);
            }
            None => {
                self.row_share.store((aim / 4.0).to_bits(), Relaxed);
                self.is_exceeded.fetch_or(reviews.debt > GRACE.0 as f64, Relaxed);
            }
        }
        reviews.steered = account;
        Some(account)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs for so many milliseconds from `from`, spending the share that `rate` gives in each.
    fn run(budget: &Budget, millis: std::ops::Range<u64>, rate: impl Fn() -> f64) {
        for milli in millis {
            budget.charge((Nanos((rate() * 1e6) as u64), 10), Tick(milli * 1_000_000), 0.02);
        }
    }

    #[test]
    fn a_cost_under_the_budget_or_a_short_burst_never_starts_sampling() {
        let budget = Budget::default();
        run(&budget, 0..10_000, || 0.019);
        run(&budget, 10_000..10_010, || 0.3);
        run(&budget, 10_010..20_000, || 0.01);
        assert!(!budget.is_exceeded());
    }

    #[test]
    fn the_first_calls_are_exact_whatever_they_cost() {
        let budget = Budget::default();
        run(&budget, 0..199, || 0.5);
        assert!(budget.is_exceeded() && budget.row_share().is_none());
        run(&budget, 199..200, || 0.5);
        assert!(budget.row_share().is_some());
    }

    #[test]
    fn any_number_of_hot_rows_settle_at_half_the_budget() {
        for rows in [1.0, 12.0, 400.0] {
            let budget = Budget::default();
            let rate = || budget.row_share().map_or(0.3, |share| share * rows);
            run(&budget, 0..3_000, rate);
            assert!((0.009..0.011).contains(&rate()), "{rows} rows cost {}", rate());
        }
    }
}
