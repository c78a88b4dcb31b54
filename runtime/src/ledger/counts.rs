//! Calls that need only to be counted, and so are never held.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Ledger;
use super::figures::Figures;
use super::tally::{Ticket, Usage};
use crate::clock::Tick;
use crate::log::{Begin, CallId, End, Event, Following, Method, Opening};
use crate::report::Reason;
use crate::tree::Node;

/// A thread's counts of the calls that it passed over.
#[derive(Default)]
pub(super) struct Counters(Vec<Counter>);

struct Counter {
    node: &'static Node,
    skipped: Arc<AtomicU64>,
    /// How many are in the figures.
    taken: u64,
}

impl Counter {
    fn take(&mut self, figures: &mut Figures) {
        let now = self.skipped.load(Relaxed);
        let new = now - std::mem::replace(&mut self.taken, now);
        figures.tally_of(self.node).count_untimed(Reason::SampledOut, new);
    }
}

impl Counters {
    /// It may have run for a while, unknown to whoever last took the counts.
    pub(super) fn add(
        &mut self,
        node: &'static Node,
        skipped: Arc<AtomicU64>,
        figures: &mut Figures,
    ) {
        let mut counter = Counter { node, skipped, taken: 0 };
        counter.take(figures);
        self.0.push(counter);
    }

    pub(super) fn take(&mut self, figures: &mut Figures) {
        self.0.iter_mut().for_each(|counter| counter.take(figures));
    }
}

impl<M> Ledger<M> {
    /// Files at once a call in which nothing happened, as most calls with no GPU work are.
    #[inline]
    pub(super) fn take_brief_call(
        &mut self,
        (id, opening, begin): (CallId, Opening, Begin),
        at: Tick,
        following: &mut Following<M>,
    ) -> bool {
        let reason = match begin.method {
            _ if self.figures.recorder.is_some() => return false,
            Method::Unmeasured(Reason::SampledOut) => return false,
            Method::Unmeasured(reason) => reason,
            _ => Reason::NoGpuWork,
        };
        let Some(ended) = following.take(|next| match next.event {
            Event::End(ended, End { was_alone: true, was_cut_off: false, lapse: None, .. })
                if ended == id =>
            {
                Some(next.at)
            }
            _ => None,
        }) else {
            return false;
        };
        let ticket = Ticket {
            node: opening.node,
            phase: opening.phase,
            recursive: opening.is_recursive,
            began: at,
            weight: opening.weight,
            stretch: None,
        };
        if let Some(tally) = self.figures.tally(ticket) {
            tally.count(ticket, Some(ended.since(at)));
            tally.settle_unmeasured(ticket, reason);
            if reason == Reason::NoGpuWork {
                tally.add_usage(ticket, Usage::default());
            }
        }
        true
    }
}
