//! The time for which a thread is blocked on the GPU, and the idle time that follows.

use super::Ledger;
use super::tally::Ticket;
use crate::clock::{Moment, Tick};
use crate::log::{Blocking, Method, ThreadId, Wait};
use crate::report::{Nanos, Quantity};

/// A sync that no launch has followed yet.
pub(super) struct Stall {
    /// The calls that it was in.
    calls: Vec<Ticket>,
    since: Tick,
    /// The host could have been this far ahead. Zero if the GPU still has work.
    waited: Nanos,
}

impl<M> Ledger<M> {
    pub(super) fn waited(&mut self, thread: ThreadId, at: Tick, wait: &Wait) {
        self.clocks = Moment { tick: at, timestamp: wait.interval.1 };
        self.streams.add_wait(wait, at);
        let Some(state) = self.threads.get(&thread) else { return };
        for frame in &state.stack {
            let part = frame.part.map(|part| &mut self.calls.parts[part]);
            if let Some(part) =
                part.filter(|part| matches!(part.method, Method::TracedEvents | Method::Records))
            {
                part.waits.add(wait.interval);
            }
        }
        if state.stack.is_empty() {
            self.note_wait_outside_calls(thread, wait);
        } else if wait.blocking != Blocking::Unsure {
            self.count_wait(thread, at, wait);
        }
    }

    fn count_wait(&mut self, thread: ThreadId, at: Tick, wait: &Wait) {
        let state = self.threads.entry(thread).or_default();
        let (waited, is_new) = (
            wait.interval.1.since(wait.interval.0),
            !std::mem::replace(&mut state.has_synced, true),
        );
        let own = state.stack.iter().filter(|frame| frame.part.is_some()).map(|frame| frame.call);
        for call in own.clone() {
            let usage = &mut self.calls.calls[call].usage;
            usage.wait += waited;
            usage.syncs += u64::from(is_new || usage.syncs == 0);
        }
        let is_idle = match wait.blocking {
            Blocking::Copy(stream) => self.streams.have_all_finished_but(Some(stream)),
            Blocking::Free => true,
            _ => self.streams.have_all_finished_but(None),
        };
        // After a gap in watching, any other stream may be busy.
        if is_idle || !self.streams.have_gaps() {
            let calls = || own.map(|call| self.calls.calls[call].ticket).collect();
            let stall = self.stall.get_or_insert_with(|| Stall {
                calls: calls(),
                since: at,
                waited: Nanos(0),
            });
            stall.waited += if is_idle { waited } else { Nanos(0) };
        }
    }

    /// For any launch.
    #[inline]
    pub(super) fn end_stall(&mut self, at: Tick) {
        let Some(Stall { calls, since, waited }) = self.stall.take() else { return };
        for ticket in calls.into_iter().filter(|ticket| !ticket.phase.is_warmup()) {
            if let Some(tally) = self.figures.tally(ticket) {
                tally.mean(Quantity::IdleNsPerSync).add(at.since(since).min(waited).0, 1);
            }
        }
    }

    fn note_wait_outside_calls(&mut self, thread: ThreadId, wait: &Wait) {
        let mut worker = std::mem::take(&mut self.threads.entry(thread).or_default().worker);
        worker.waited(|other| {
            let stack = self.threads.get(&other).map_or(&[][..], |other| &other.stack);
            let tickets = stack.iter().map(|frame| self.calls.calls[frame.call].ticket);
            let begun = tickets.filter(|it| it.began >= wait.began).map(|it| it.node.row.address());
            let begun: Vec<_> = begun.collect();
            (begun.len() < stack.len(), begun)
        });
        self.threads.entry(thread).or_default().worker = worker;
    }
}
