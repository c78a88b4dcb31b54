//! What measured calls keep turned on, what that costs, and taking it from a call that goes on too long.
//!
//! A call that has lapsed keeps its clocks, but its later launches are not seen.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rustc_hash::FxHashMap;

use super::Shared;
use super::attention::Attention;
use super::budget::{Account, cost};
use super::thread::{Needs, Thread, Tracing};
use crate::clock::Tick;
use crate::cuda::cupti::Cupti;
use crate::log::{CallId, Event};
use crate::os::KeepErrno;
use crate::report::Nanos;
use crate::settings::settings;
use crate::sync::lock;

/// A thread's costs go to the budget in lumps of this size.
const LUMP: Nanos = Nanos(30_000);
/// A call lapses when it is older than this, and its launches have cost this much over the budget.
const LAPSE_AFTER: (Nanos, Nanos) = (Nanos(200_000_000), Nanos(10_000_000));

/// What a thread holds. Any thread may give it back.
#[derive(Default)]
pub(super) struct Holds {
    watch: AtomicBool,
    tracing: AtomicBool,
    /// When the watch was taken, and what had been spent by then.
    since: [AtomicU64; 2],
    lapses: AtomicU32,
}

impl Holds {
    #[inline]
    pub(super) fn has_tracing(&self) -> bool {
        self.tracing.load(Relaxed)
    }

    /// Returns whether there was anything to give back.
    #[inline]
    fn release_tracing(&self, cupti: &Cupti) -> bool {
        let was_held = self.has_tracing() && self.tracing.swap(false, SeqCst);
        was_held.then(|| cupti.release_tracing()).is_some()
    }

    #[inline]
    fn release_watch(&self, attention: &Attention) {
        if self.watch.load(Relaxed) && self.watch.swap(false, SeqCst) {
            attention.release();
        }
    }
}

/// The measured futures, each of which holds the watch for whoever may work for it between polls.
#[derive(Default)]
pub(super) struct Futures {
    since: Mutex<FxHashMap<CallId, Account>>,
    are_any: AtomicBool,
}

impl Futures {
    #[inline]
    pub(super) fn are_any(&self) -> bool {
        self.are_any.load(Relaxed)
    }

    fn change<T>(&self, change: impl FnOnce(&mut FxHashMap<CallId, Account>) -> T) -> T {
        let mut since = lock(&self.since);
        let result = change(&mut since);
        self.are_any.store(!since.is_empty(), Relaxed);
        result
    }
}

impl Thread {
    #[inline]
    pub(super) fn spend(&mut self, cost: Nanos) {
        self.unbilled.0 += cost;
        if self.unbilled.0 >= LUMP {
            self.bill();
        }
    }

    /// What the process has spent, as far as this thread knows.
    #[inline]
    pub(super) fn spent(&self) -> Nanos {
        self.shared.budget.spent() + self.unbilled.0
    }

    #[cold]
    fn bill(&mut self) {
        let (shared, unbilled) = (self.shared, std::mem::take(&mut self.unbilled));
        // Before the first timed call, the program may yet change the settings.
        let limit =
            if shared.is_started.load(SeqCst) { settings().budget } else { shared.early_budget };
        let account = limit
            .and_then(|limit| Some((shared.budget.charge(unbilled, Tick::now(), limit)?, limit)));
        if let (Some((account, limit)), Some(cupti)) = (account, shared.watching())
            && shared.budget.is_exceeded()
        {
            let _errno = KeepErrno::new();
            if !shared.attention.is_on_demand() {
                self.log.write(account.at, Event::BudgetExceeded);
                shared.streams.expect_unseen_work();
                shared.attention.give_only_on_demand();
            }
            shared.end_long_holds(cupti, account, limit);
        }
    }

    /// For a call on this thread, until no frame needs it.
    #[inline]
    pub(super) fn hold_watch(&mut self) {
        if !self.presence.holds.watch.load(Relaxed) {
            let spent = self.spent();
            self.take_watch();
            let holds = &self.presence.holds;
            // Reading the clock is left to the first review that finds the watch held.
            holds.since[0].store(0, Relaxed);
            holds.since[1].store(spent.0, Relaxed);
            holds.watch.store(true, Relaxed);
        }
    }

    /// The caller gives it back.
    #[inline]
    pub(super) fn take_watch(&mut self) {
        self.shared.attention.hold();
        if self.unmute() {
            self.unbilled.0 += cost::MUTING_TURN;
        }
        self.log_any_gap();
    }

    #[inline]
    pub(super) fn log_any_gap(&mut self) {
        if self.shared.attention.take_missed_work() {
            self.log.write(Tick::now(), Event::Gap);
        }
    }

    pub(super) fn hold_watch_for_future(&mut self, future: CallId) {
        let account = Account { at: Tick::now(), spent: self.spent() };
        self.take_watch();
        self.shared.futures.change(|since| since.insert(future, account));
    }

    /// Returns whether the future still had it.
    pub(super) fn release_watch_of_future(&self, future: CallId) -> bool {
        let was_held = self.shared.futures.change(|since| since.remove(&future)).is_some();
        was_held.then(|| self.shared.attention.release()).is_some()
    }

    #[inline]
    pub(super) fn hold_tracing(&mut self, cupti: &Cupti) {
        let holds = &self.presence.holds;
        if !holds.has_tracing() && cupti.can_trace() && !self.shared.records_are_full.load(Relaxed)
        {
            if !cupti.is_tracing() {
                self.unbilled.0 += cost::TRACING_TURN;
            }
            holds.tracing.store(cupti.hold_tracing(self.shared.hooks.check_devices), Relaxed);
            (self.shared.hooks.wake)();
        }
    }

    /// Gives back what the open calls do not need. Returns whether that took in records.
    #[inline]
    pub(super) fn release_unneeded(&self) -> bool {
        let Some(cupti) = self.shared.cupti.get() else { return false };
        let (needs, holds) = (self.needs(), &self.presence.holds);
        if !needs.is_watched {
            holds.release_watch(&self.shared.attention);
        }
        needs.tracing == Tracing::No && holds.release_tracing(cupti)
    }

    /// Call this before relying on what the open calls need.
    #[inline]
    pub(super) fn notice_lapse(&mut self) {
        let lapses = self.presence.holds.lapses.load(Relaxed);
        if lapses != self.lapses_seen {
            self.lapses_seen = lapses;
            for frame in &mut self.frames {
                frame.needs = Needs::default();
            }
            for timing in &mut self.timings {
                timing.has_lapsed = true;
            }
            self.publish();
            self.release_unneeded();
        }
    }
}

impl Shared {
    fn end_long_holds(&self, cupti: &Cupti, now: Account, limit: f64) {
        let is_over = |since: Account| {
            now.at.since(since.at) > LAPSE_AFTER.0
                && now.excess(since, limit) > LAPSE_AFTER.1.0 as f64
        };
        for thread in self.threads.all().into_iter().filter(|it| it.holds.watch.load(Relaxed)) {
            let Holds { since: [at, spent], lapses, .. } = &thread.holds;
            let at =
                at.compare_exchange(0, now.at.0, Relaxed, Relaxed).map_or_else(Tick, |_| now.at);
            if is_over(Account { at, spent: Nanos(spent.load(Relaxed)) }) {
                lapses.fetch_add(1, SeqCst);
                thread.uncover();
                thread.holds.release_tracing(cupti);
                thread.holds.release_watch(&self.attention);
            }
        }
        let lapsed =
            self.futures.change(|since| since.extract_if(|_, since| is_over(*since)).count());
        (0..lapsed).for_each(|_| self.attention.release());
    }
}
