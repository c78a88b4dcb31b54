//! One stream's work in order, from which follows when an event recorded at any time would be reached.
//!
//! Work with no record ends at an unknown time. The next record or sync on the stream bounds it.

use std::collections::VecDeque;

use super::calls::PartKey;
use super::records::{Operation, Outcome, Records};
use crate::clock::{Interval, Moment, Tick, Timestamp};
use crate::cuda::cupti::Queues;
use crate::report::Nanos;

/// A kernel that starts later than this after its launch has returned was waiting for the stream.
const KERNEL_LATENCY: Nanos = Nanos(15_000);
/// The same for a copy, from the start of its call. It is less than the doubt that gets a mark.
const TRANSFER_LATENCY: Nanos = Nanos(40_000);
/// How far back a call's start can be looked up, in operations.
const HISTORY: usize = 1024;
/// Later than any work ends.
const NEVER: Timestamp = Timestamp(1 << 62);

/// When the stream got past some point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Reached {
    pub(super) earliest: Timestamp,
    pub(super) latest: Timestamp,
    /// Whether the difference is work, and not just a wait for another stream.
    pub(super) hides_work: bool,
}

impl Reached {
    fn exactly(time: Timestamp) -> Self {
        Self { earliest: time, latest: time, hides_work: false }
    }
}

/// An event that was not recorded.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) part: PartKey,
    pub(super) is_start: bool,
    /// It follows what was queued before this.
    pub(super) at: Tick,
}

/// Things in a row that have no record.
#[derive(Clone, Copy)]
pub(super) struct Untraced {
    first: Tick,
    last: Tick,
    is_work: bool,
}

impl Untraced {
    pub(super) fn new(at: Tick, is_work: bool) -> Self {
        Self { first: at, last: at, is_work }
    }

    pub(super) fn unseen(first: Tick, last: Tick) -> Self {
        Self { first, last, is_work: true }
    }

    fn extend(&mut self, later: Self) {
        self.last = self.last.max(later.last);
        self.is_work |= later.is_work;
    }
}

/// Proof that what was queued before `asked` had finished by `known`.
#[derive(Clone, Copy)]
pub(super) struct Finished {
    pub(super) asked: Tick,
    pub(super) known: Moment,
    pub(super) by: Proof,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    /// A sync that this stream held up, and so that ended with its work.
    OwnWait,
    Sync,
    Query,
}

pub(super) enum Item {
    Traced(Operation),
    Untraced(Untraced),
    Finished(Finished),
    Mark(Mark),
}

/// What a queue has found out.
pub(super) enum Finding {
    Ran(Operation, Outcome),
    /// Untraced work kept the stream busy.
    Busy(Interval),
    Reached(Mark, Reached),
}

#[derive(Default)]
pub(super) struct Queue {
    items: VecDeque<Item>,
    /// What comes before the items and has yet to be bounded, and the marks that wait for that.
    untraced: Option<Untraced>,
    parked: Vec<Mark>,
    /// When the stream got past what had been queued by each time.
    history: VecDeque<(Tick, Reached)>,
    /// When anything was last queued, and up to when all is known to have finished.
    pub(super) last_queued: Tick,
    pub(super) finished_through: Tick,
}

impl Queue {
    pub(super) fn push(&mut self, item: Item) {
        match &item {
            Item::Traced(operation) => self.last_queued = operation.at,
            Item::Untraced(untraced) => self.last_queued = untraced.last,
            Item::Finished(finished) => {
                self.finished_through = self.finished_through.max(finished.asked);
            }
            Item::Mark(_) => {}
        }
        let is_long = self.items.len() > HISTORY;
        match (item, self.items.back_mut()) {
            (Item::Untraced(later), Some(Item::Untraced(earlier))) => earlier.extend(later),
            (Item::Finished(_), Some(Item::Finished(_) | Item::Mark(_))) if is_long => {}
            (Item::Finished(_), None) if self.untraced.is_none() => {}
            (item, _) => self.items.push_back(item),
        }
    }

    pub(super) fn operations(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.items.iter().filter_map(|item| match item {
            Item::Traced(operation) => Some(operation),
            _ => None,
        })
    }

    pub(super) fn has_items(&self) -> bool {
        !self.items.is_empty()
    }

    /// When the untraced work was last added to whose end is still unknown.
    pub(super) fn unbounded_since(&self) -> Option<Tick> {
        self.untraced.filter(|untraced| untraced.is_work && self.items.is_empty()).map(|it| it.last)
    }

    /// Whether work that is not among the findings may have been running between the two.
    pub(super) fn may_hide_work(&self, from: Timestamp, until: Tick) -> bool {
        let waiting = self.items.iter().find_map(|item| match item {
            Item::Traced(operation) => Some(operation.at),
            Item::Untraced(untraced) => untraced.is_work.then_some(untraced.first),
            Item::Finished(_) | Item::Mark(_) => None,
        });
        let open = self.untraced.filter(|untraced| untraced.is_work).map(|untraced| untraced.first);
        let reached = self.reached(until);
        open.or(waiting).is_some_and(|queued| queued < until)
            || (reached.hides_work && reached.latest > from)
    }

    /// Goes through the items up to the first whose records are still to come.
    pub(super) fn advance(&mut self, records: &mut Records, found: &mut impl FnMut(Finding)) {
        let is_ready = |item: &Item, records: &Records| match item {
            Item::Traced(operation) => records.are_in(operation),
            _ => true,
        };
        while self.items.front().is_some_and(|item| is_ready(item, records))
            && let Some(item) = self.items.pop_front()
        {
            match item {
                Item::Traced(operation) => {
                    let outcome = records.take(&operation);
                    self.ran(&operation, &outcome, found);
                    found(Finding::Ran(operation, outcome));
                }
                Item::Untraced(untraced) => self.add_untraced(untraced),
                Item::Finished(Finished { asked, known, by }) => {
                    // The next record says more of a mere wait than a query does.
                    let is_telling = by != Proof::Query || !self.parked.is_empty();
                    if self
                        .untraced
                        .is_some_and(|it| it.last <= asked && (it.is_work || is_telling))
                    {
                        self.bound_untraced(
                            known.timestamp,
                            (by == Proof::OwnWait).then_some(known),
                            found,
                        );
                        if by == Proof::Query {
                            // It may have been idle long before, so the next record has the last word.
                            self.add_untraced(Untraced::new(asked, false));
                        }
                    }
                }
                Item::Mark(mark) => {
                    let is_behind =
                        |it: Untraced| it.first < mark.at && (mark.is_start || it.is_work);
                    if self.untraced.is_some_and(is_behind) {
                        self.parked.push(mark);
                    } else {
                        found(Finding::Reached(mark, self.reached(mark.at)));
                    }
                }
            }
        }
    }

    /// For a stream of which nothing more will be heard.
    pub(super) fn give_up(&mut self, found: &mut impl FnMut(Finding)) {
        self.bound_untraced(NEVER, None, found);
    }

    fn ran(&mut self, operation: &Operation, outcome: &Outcome, found: &mut impl FnMut(Finding)) {
        let launch = &operation.launch;
        if let Some((start, end)) = outcome.span() {
            let latency =
                if launch.queues == Queues::Transfer { TRANSFER_LATENCY } else { KERNEL_LATENCY };
            let was_held_back = start > launch.queued.timestamp.after(latency);
            self.bound_untraced(start, was_held_back.then_some(launch.queued), found);
            self.remember(operation.at, Reached::exactly(end.max(self.last_known())));
        }
        if !outcome.is_whole {
            self.add_untraced(Untraced::new(operation.at, true));
        }
    }

    fn add_untraced(&mut self, later: Untraced) {
        self.untraced.get_or_insert(later).extend(later);
    }

    /// It ended by `latest`, and just then if clocks are given.
    fn bound_untraced(
        &mut self,
        latest: Timestamp,
        exactly: Option<Moment>,
        found: &mut impl FnMut(Finding),
    ) {
        let Some(Untraced { first, last, is_work }) = self.untraced.take() else { return };
        let earliest = self.last_known();
        let latest = latest.max(earliest);
        self.remember(first, Reached { earliest, latest, hides_work: is_work });
        if let Some(clocks) = exactly {
            self.remember(last, Reached::exactly(latest));
            if is_work {
                found(Finding::Busy((clocks.timestamp_at(first).max(earliest), latest)));
            }
        }
        for mark in std::mem::take(&mut self.parked) {
            found(Finding::Reached(mark, self.reached(mark.at)));
        }
    }

    fn last_known(&self) -> Timestamp {
        self.history.back().map_or(Timestamp::UNREAD, |(_, reached)| reached.earliest)
    }

    fn remember(&mut self, at: Tick, reached: Reached) {
        // Threads that share the stream may log their launches a little out of order.
        let at = self.history.back().map_or(at, |&(last, _)| at.max(last));
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back((at, reached));
    }

    fn reached(&self, at: Tick) -> Reached {
        let before = self.history.partition_point(|&(queued, _)| queued < at);
        before.checked_sub(1).map_or_else(Reached::default, |last| self.history[last].1)
    }
}
