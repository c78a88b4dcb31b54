//! Every stream's queue, and what follows from them together.

use rustc_hash::FxHashMap;

use super::coverage::Coverage;
use super::queue::{Finding, Finished, Item, Mark, Proof, Queue, Untraced};
use super::records::{Operation, Records};
use crate::clock::{Moment, Tick};
use crate::cuda::{StreamId, StreamKind};
use crate::log::{Idle, Launch, Wait};
use crate::report::Nanos;

/// A sync that takes longer than this has had to wait.
const SYNC_LATENCY: Nanos = Nanos(15_000);

struct Stream {
    id: StreamId,
    context: u32,
    queue: Queue,
    /// How many open parts have used it.
    users: u32,
    is_closed: bool,
}

pub(super) struct Streams {
    by_number: FxHashMap<u32, Stream>,
    /// For each context, when its legacy stream and when any of its blocking streams last got work.
    turns: FxHashMap<u32, (Tick, Tick)>,
    /// For each context, up to when all its work is known to have finished.
    synced: FxHashMap<u32, Tick>,
    pub(super) records: Records,
    /// When any work is known to have been running.
    pub(super) busy: Coverage,
    /// When launches first went unwatched at the earliest, and when they last did.
    gaps: Option<(Tick, Tick)>,
    last_launch: Tick,
}

impl Streams {
    pub(super) fn new() -> Self {
        let (by_number, turns, synced, busy) = Default::default();
        Self {
            by_number,
            turns,
            synced,
            records: Records::new(),
            busy,
            gaps: None,
            last_launch: Tick::default(),
        }
    }

    /// Call this first for each launch. Notes the wait that the legacy and blocking streams imply.
    pub(super) fn prepare(&mut self, launch: &Launch, at: Tick) {
        let Launch { stream: id, context, .. } = *launch;
        self.last_launch = at;
        let stream = self.by_number.entry(id.number).or_insert_with(|| {
            let mut queue = Queue::default();
            let synced = self.synced.get(&context);
            self.gaps.filter(|(_, until)| Some(until) > synced).inspect(|&(from, until)| {
                queue.push(Item::Untraced(Untraced::unseen(from, until)));
            });
            Stream { id, context, queue, users: 0, is_closed: false }
        });
        // CUPTI numbers the contexts anew when it is restarted.
        stream.context = context;
        let queue = &mut stream.queue;
        if id.kind != StreamKind::NonBlocking {
            let (legacy, blocking) = self.turns.entry(context).or_default();
            let (own, other) =
                if id.kind.is_blocking() { (blocking, *legacy) } else { (legacy, *blocking) };
            *own = at;
            if other > queue.last_queued.max(queue.finished_through) {
                queue.push(Item::Untraced(Untraced::new(other, false)));
            }
        }
    }

    /// Any stream may have got work since the last launch that was seen.
    pub(super) fn add_gap(&mut self, until: Tick) {
        self.gaps = Some((self.gaps.map_or(self.last_launch, |(from, _)| from), until));
        for stream in self.by_number.values_mut() {
            stream.queue.push(Item::Untraced(Untraced::unseen(self.last_launch, until)));
        }
    }

    fn push(&mut self, stream: StreamId, item: Item) {
        if let Some(stream) = self.by_number.get_mut(&stream.number) {
            stream.queue.push(item);
        }
    }

    pub(super) fn add_traced(&mut self, operation: Operation) {
        self.records.expect(&operation);
        self.push(operation.launch.stream, Item::Traced(operation));
    }

    pub(super) fn add_untraced(&mut self, launch: &Launch, at: Tick) {
        self.push(launch.stream, Item::Untraced(Untraced::new(at, launch.queues.is_work())));
    }

    /// The stream must have a user.
    pub(super) fn add_mark(&mut self, stream: StreamId, mark: Mark) {
        self.push(stream, Item::Mark(mark));
    }

    pub(super) fn add_user(&mut self, stream: StreamId, change: i32) {
        if let Some(stream) = self.by_number.get_mut(&stream.number) {
            stream.users = stream.users.saturating_add_signed(change);
        }
    }

    pub(super) fn add_wait(&mut self, wait: &Wait, at: Tick) {
        let (from, timestamp) = wait.interval;
        let finished = |by| {
            Item::Finished(Finished {
                asked: wait.began,
                known: Moment { tick: at, timestamp },
                by,
            })
        };
        let by = if timestamp.since(from) > SYNC_LATENCY { Proof::OwnWait } else { Proof::Sync };
        match wait.idle {
            Idle::Nothing => {}
            Idle::Stream(number) => {
                self.by_number.entry(number).and_modify(|stream| stream.queue.push(finished(by)));
            }
            Idle::Context(context) => {
                self.synced.insert(context, wait.began);
                let unfinished =
                    self.by_number.values().filter(|Stream { context: its, queue, .. }| {
                        *its == context && queue.last_queued > queue.finished_through
                    });
                let by = if unfinished.count() == 1 { by } else { Proof::Sync };
                for stream in self.by_number.values_mut().filter(|stream| stream.context == context)
                {
                    stream.queue.push(finished(by));
                }
            }
        }
    }

    pub(super) fn have_gaps(&self) -> bool {
        self.gaps.is_some()
    }

    pub(super) fn have_all_finished_but(&self, one: Option<StreamId>) -> bool {
        let mut others = self.by_number.values().filter(|stream| Some(stream.id) != one);
        others.all(|Stream { queue, .. }| queue.last_queued <= queue.finished_through)
    }

    pub(super) fn found_idle(&mut self, stream: StreamId, asked: Tick, known: Moment) {
        self.push(stream, Item::Finished(Finished { asked, known, by: Proof::Query }));
    }

    pub(super) fn close(&mut self, stream: StreamId) {
        self.by_number.entry(stream.number).and_modify(|stream| stream.is_closed = true);
    }

    pub(super) fn close_all(&mut self) {
        self.by_number.values_mut().for_each(|stream| stream.is_closed = true);
    }

    pub(super) fn advance(&mut self, mut found: impl FnMut(StreamId, Finding)) {
        self.by_number.retain(|_, stream| {
            let mut found = |finding: Finding| {
                match &finding {
                    Finding::Ran(_, outcome) => {
                        outcome.records.iter().for_each(|it| self.busy.add(it.0));
                    }
                    Finding::Busy(interval) => self.busy.add(*interval),
                    Finding::Reached(..) => {}
                }
                found(stream.id, finding);
            };
            stream.queue.advance(&mut self.records, &mut found);
            let is_over = stream.is_closed && !stream.queue.has_items();
            if is_over {
                stream.queue.give_up(&mut found);
            }
            !is_over || stream.users > 0
        });
    }

    pub(super) fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.by_number.values().flat_map(|stream| stream.queue.operations())
    }

    /// When the oldest launch was made that still waits for its records.
    pub(super) fn oldest_waiting(&self) -> Option<Tick> {
        self.by_number
            .values()
            .filter_map(|stream| Some(stream.queue.operations().next()?.at))
            .min()
    }

    /// The streams of which nothing has been heard since `before`, and whose work may be done.
    pub(super) fn silent(&self, before: Tick) -> Vec<StreamId> {
        let is_silent = |Stream { queue, is_closed, .. }: &&Stream| {
            let since = queue.operations().next().map(|first| first.at).or(queue.unbounded_since());
            !is_closed
                && since.is_some_and(|since| since < before)
                && queue.finished_through < queue.last_queued
        };
        self.by_number.values().filter(is_silent).map(|stream| stream.id).collect()
    }

    /// Whether every launch that a call waits for is known to have finished.
    pub(super) fn has_owned_work_finished(&self) -> bool {
        self.by_number.values().all(|Stream { queue, .. }| {
            let owned =
                queue.operations().rfind(|it| !it.owners.is_empty() || !it.replays.is_empty());
            owned.is_none_or(|last| last.at <= queue.finished_through)
        })
    }

    /// Whether a stream that `is_own` does not pick may have been running work that `busy` lacks.
    pub(super) fn may_hide_work(
        &self,
        (from, until): (Moment, Moment),
        is_own: impl Fn(StreamId) -> bool,
    ) -> bool {
        let mut others = self.by_number.values().filter(|stream| !is_own(stream.id));
        others.any(|stream| stream.queue.may_hide_work(from.timestamp, until.tick))
    }
}
