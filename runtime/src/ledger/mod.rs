//! Interprets the threads' logs: whose work each launch is, how long each call took, and the report.
//!
//! It is plain data, and never calls the driver. What the GPU has finished is handed to it.

mod attribution;
mod calls;
mod counts;
mod coverage;
mod entries;
mod figures;
mod kernels;
mod memory;
mod outside;
mod ownership;
mod pace;
mod part;
mod queue;
mod records;
mod replays;
mod snapshot;
mod streams;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;
mod trend;
mod waits;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use calls::PartKey;

use self::calls::{CallKey, Calls};
use self::entries::ThreadState;
use self::figures::Figures;
use self::memory::Memory;
use self::ownership::Peers;
use self::queue::Finding;
use self::streams::Streams;
use self::waits::Stall;
use crate::clock::{Moment, Tick};
use crate::cuda::cupti::Delivery;
use crate::cuda::{ContextHandle, EventReading, StreamId};
use crate::log::{CallId, Logs, Reader, ThreadId};
use crate::report::Reason;
use crate::tree::{Node, Tree};

/// `M` is a pair of markers, which the ledger only passes on.
pub(crate) struct Ledger<M> {
    tree: &'static Tree,
    /// By the indices of a node and of its new caller.
    grafts: FxHashMap<(usize, Option<usize>), &'static Node>,
    reader: Option<Reader<M>>,
    threads: FxHashMap<ThreadId, ThreadState<M>>,
    /// The threads whose stacks are not empty.
    in_calls: FxHashSet<ThreadId>,
    calls: Calls,
    futures: FxHashMap<CallId, CallKey>,
    /// The futures that are between two polls.
    pending: FxHashSet<CallKey>,
    /// The calls that each `Parent`, and each of their guards, holds open.
    shares: FxHashMap<CallId, Vec<CallKey>>,
    peers: Peers,
    streams: Streams,
    unread: Vec<(PartKey, M)>,
    figures: Figures,
    /// The latest reading of both clocks. Unread until launches have been watched.
    clocks: Moment,
    stall: Option<Stall>,
    memory: Memory,
    /// Whether every measured call is traced, and so lists its kernels.
    pub(crate) lists_kernels: bool,
    is_closed: bool,
}

impl<M> Ledger<M> {
    pub(crate) fn new(tree: &'static Tree) -> Self {
        Self {
            tree,
            grafts: FxHashMap::default(),
            reader: Some(Reader::new()),
            threads: FxHashMap::default(),
            in_calls: FxHashSet::default(),
            calls: Calls::default(),
            futures: FxHashMap::default(),
            pending: FxHashSet::default(),
            shares: FxHashMap::default(),
            peers: Peers::default(),
            streams: Streams::new(),
            unread: Vec::new(),
            figures: Figures::new(Tick::default(), false),
            clocks: Moment::default(),
            stall: None,
            memory: Memory::default(),
            lists_kernels: false,
            is_closed: false,
        }
    }

    /// Forgets all figures, and the calls that began before `now` as they come in.
    pub(crate) fn reset(&mut self, now: Tick, has_timeline: bool) {
        self.take_counts();
        let was_exceeded = self.figures.outside.until.is_some();
        let pace = std::mem::take(&mut self.figures.pace);
        self.figures = Figures { pace, ..Figures::new(now, has_timeline) };
        self.memory.reset_peak();
        was_exceeded.then(|| self.figures.note_budget_exceeded(now));
    }

    pub(crate) fn take_counts(&mut self) {
        if !self.is_closed {
            self.threads.values_mut().for_each(|thread| thread.counters.take(&mut self.figures));
        }
    }

    /// Applies every entry up to `now`. `closed` are the streams that had ended before then.
    pub(crate) fn read_logs(&mut self, logs: &Logs<M>, now: Tick, closed: Vec<StreamId>) {
        let Some(mut reader) = self.reader.take() else { return };
        reader.read(logs, now, |thread, entry, following| {
            if !self.is_closed {
                self.take(thread, entry, following);
            }
        });
        self.reader = Some(reader);
        for stream in closed {
            self.streams.close(stream);
        }
        self.advance();
    }

    /// The markers whose readings it wants, each for [`add_reading`](Self::add_reading).
    pub(crate) fn take_unread(&mut self) -> Vec<(PartKey, M)> {
        std::mem::take(&mut self.unread)
    }

    pub(crate) fn add_reading(&mut self, key: PartKey, reading: Result<EventReading, Reason>) {
        if let Some(part) = self.calls.parts.get_mut(key) {
            part.unreached -= 1;
            part.events = Some(reading);
            self.calls.check_part(key, &self.streams, &mut self.figures);
        }
    }

    /// If the records were taken by force, `forced_because` is why some have no times.
    pub(crate) fn add_records(
        &mut self,
        delivery: Delivery,
        forced_because: Option<Reason>,
        now: Tick,
    ) {
        if let Some(reason) = forced_because {
            self.streams.records.untimed_because = reason;
        }
        self.streams.records.add(delivery, now);
        self.advance();
    }

    /// For when CUPTI starts its numbers over. No launch may be waiting for records.
    pub(crate) fn forget_unclaimed_records(&mut self) {
        self.streams.records.forget_unclaimed();
    }

    /// The streams to ask the driver about, since nothing has been heard of their work since `before`.
    pub(crate) fn silent_streams(&self, before: Tick) -> Vec<StreamId> {
        self.streams.silent(before)
    }

    /// The stream had no work left at some time between the two.
    pub(crate) fn found_idle(&mut self, stream: StreamId, asked: Tick, known: Moment) {
        self.streams.found_idle(stream, asked, known);
    }

    /// Whether the GPU has lately kept up with the measured calls.
    pub(crate) fn is_host_bound(&mut self, now: Tick) -> bool {
        self.figures.pace.is_the_hosts(now)
    }

    /// Whether allocations from pools are too frequent to follow.
    pub(crate) fn are_pools_busy(&self, now: Tick) -> bool {
        self.memory.are_pools_busy(now)
    }

    /// Call this once the calls that were made while they were followed have been counted.
    pub(crate) fn ignore_pools(&mut self) {
        self.figures.tallies.iter_mut().flatten().for_each(|tally| tally.note_pools_unseen());
        self.memory.ignore_pools(&mut self.figures);
    }

    pub(crate) fn end_context(&mut self, context: ContextHandle) {
        self.memory.end_context(context, &mut self.figures);
    }

    /// Takes no more entries, and stops waiting for work that a `Parent` might yet add.
    pub(crate) fn close(&mut self) {
        self.take_counts();
        self.is_closed = true;
        // No launch follows, so nothing was lost by it.
        self.end_stall(Tick::default());
        for id in self.shares.keys().copied().collect::<Vec<_>>() {
            self.unshare(id);
        }
        self.advance();
    }

    /// Settles what waits for the end of untraced work as far as it is known.
    pub(crate) fn give_up_on_untraced_work(&mut self) {
        self.streams.close_all();
        self.advance();
    }

    /// How many calls are open or waiting for the GPU.
    pub(crate) fn calls_held(&self) -> usize {
        self.calls.calls.len()
    }

    pub(crate) fn records_held(&self) -> usize {
        self.streams.records.held()
    }

    /// A measure of what stands between the calls that have returned and their figures.
    pub(crate) fn owed(&self) -> usize {
        let is_owed =
            |part: PartKey| self.calls.parts.get(part).is_some_and(|part| part.ended.is_some());
        let launches = self.streams.operations();
        let launches =
            launches.filter(|it| !it.replays.is_empty() || it.owners.iter().copied().any(is_owed));
        launches.count() + self.calls.calls.values().filter(|call| call.holds == 0).count()
    }

    /// Whether the records of traced kernels have stopped coming, as when another profiler takes them.
    pub(crate) fn are_records_missing(&self) -> bool {
        self.streams.records.missing_in_a_row >= 8
    }

    /// When the oldest launch was made that still waits for its records.
    pub(crate) fn oldest_unrecorded(&self) -> Option<Tick> {
        self.streams.oldest_waiting()
    }

    /// Whether all the launches that calls wait for have finished, though their records may be held back.
    pub(crate) fn has_owned_work_finished(&self) -> bool {
        self.streams.has_owned_work_finished()
    }

    fn graft(&mut self, node: &'static Node, caller: Option<&'static Node>) -> &'static Node {
        let key = (node.index, caller.map(|caller| caller.index));
        self.grafts.entry(key).or_insert_with(|| self.tree.graft(node, caller))
    }

    /// Passes on what the streams' queues can now tell.
    fn advance(&mut self) {
        let Self { streams, calls, figures, lists_kernels, .. } = self;
        let mut changed = Vec::new();
        streams.advance(|stream, finding| match finding {
            Finding::Ran(operation, outcome) => {
                figures.add_kernels(&operation, &outcome, *lists_kernels);
                replays::file_replays(&operation, &outcome, figures);
                for &key in &operation.owners {
                    let Some(part) = calls.parts.get_mut(key) else { continue };
                    part.add_outcome(stream, &outcome);
                    changed.extend((part.unrecorded == 0 || !outcome.is_whole).then_some(key));
                }
            }
            Finding::Reached(mark, reached) => {
                if let Some(part) = calls.parts.get_mut(mark.part) {
                    part.reach(stream, mark, reached);
                    changed.extend((part.unreached == 0).then_some(mark.part));
                }
            }
            Finding::Busy(_) => {}
        });
        // A part's span covers those of the parts inside it, which ended before it.
        changed.sort_by_key(|&part| {
            calls.parts.get(part).and_then(|part| part.ended).map(|ended| ended.tick)
        });
        for part in changed {
            calls.check_part(part, streams, figures);
        }
    }
}
