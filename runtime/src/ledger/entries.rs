//! Applies each entry of the logs. It mirrors every thread's stack of open calls.

use std::sync::Arc;

use super::Ledger;
use super::attribution::Unowned;
use super::calls::{CallKey, PartKey};
use super::counts::Counters;
use super::ownership::{Suspicion, Verdict, Worker};
use super::part::Part;
use super::tally::Ticket;
use crate::clock::{Moment, Tick, Timestamp};
use crate::cuda::StreamId;
use crate::limits;
use crate::log::{Begin, CallId, End, Entry, Event, Following, Method, Opening, Replay, ThreadId};
use crate::report::{Nanos, Reason};
use crate::tree::{Node, Phase};

pub(super) struct ThreadState<M> {
    /// Outermost first.
    pub(super) stack: Vec<Frame>,
    pub(super) worker: Worker,
    pub(super) has_polled: bool,
    /// The call on another thread that its outermost one was given to, and that call's row.
    pub(super) adopter: Option<(CallKey, usize)>,
    /// The calls that its outermost one may belong to, should it launch anything.
    pub(super) suspects: Vec<(CallKey, Suspicion)>,
    /// For the entry that comes next.
    markers: Option<Result<M, Reason>>,
    pub(super) graph: Option<Replay>,
    pub(super) name: Option<Arc<str>>,
    /// Whether it has waited for the GPU since its last launch.
    pub(super) has_synced: bool,
    /// The call that its last launch in no call of its own was given to.
    pub(super) helped: Option<CallKey>,
    pub(super) counters: Counters,
}

impl<M> Default for ThreadState<M> {
    fn default() -> Self {
        let (stack, worker, has_polled, adopter, suspects, markers, graph, name, counters) =
            Default::default();
        Self {
            stack,
            worker,
            has_polled,
            adopter,
            suspects,
            markers,
            graph,
            name,
            has_synced: false,
            helped: None,
            counters,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    id: CallId,
    pub(super) call: CallKey,
    /// `None` while the thread works for a call through its `Parent`.
    pub(super) part: Option<PartKey>,
}

impl<M> Ledger<M> {
    #[inline]
    pub(super) fn take(&mut self, thread: ThreadId, entry: Entry<M>, following: &mut Following<M>) {
        match entry.event {
            Event::Call(id, opening, begin)
                if self.take_brief_call((id, opening, begin), entry.at, following) => {}
            event => self.apply(thread, entry.at, event),
        }
    }

    #[inline(never)]
    pub(super) fn apply(&mut self, thread: ThreadId, at: Tick, event: Event<M>) {
        let state = self.threads.entry(thread).or_default();
        match event {
            Event::Counted(node, reason) => self.figures.tally_of(node).count_untimed(reason, 1),
            Event::Skipping(node, skipped) => {
                state.counters.add(node, skipped, &mut self.figures);
            }
            Event::Call(id, opening, begin) => {
                let (caller, outer) = self.caller_of(thread, at, opening.node);
                let call = self.open_call(opening, caller, at);
                self.begin_part(thread, (id, call, outer), begin, at);
            }
            Event::Future { call: id, opening, is_skipped } => {
                let caller = state.stack.last().map(|frame| frame.call);
                let key = self.open_call(opening, caller, at);
                let call = &mut self.calls.calls[key];
                (call.is_async, call.sum.failure) =
                    (true, is_skipped.then_some(Reason::SampledOut));
                self.futures.insert(id, key);
            }
            Event::Poll(id, begin) => {
                state.has_polled = true;
                let Some(&call) = self.futures.get(&id) else { return };
                self.pending.remove(&call);
                // This may open a helpers' part of the future itself.
                let outer = self.innermost_part(thread);
                self.calls.end_helpers_part(call, &mut self.streams, &mut self.figures);
                self.begin_part(thread, (id, call, outer), begin, at);
            }
            Event::Help { until_end_of: id, shared } => {
                let Some(held) = self.shares.get(&shared).cloned() else { return };
                self.push(thread, Frame { id, call: held[0], part: None });
                self.hold(id, held);
            }
            Event::Amounts(id, amounts) => {
                let own = state.stack.last().filter(|top| top.id == id).map(|top| top.call);
                if let Some(call) = own.or_else(|| self.futures.get(&id).copied()) {
                    self.calls.calls[call].amounts = amounts;
                }
            }
            Event::Markers(markers) => state.markers = Some(markers),
            Event::Abandoned(id) => {
                if let Some(frame) = state.stack.iter().rfind(|frame| frame.id == id) {
                    let call = &mut self.calls.calls[frame.call];
                    (call.sum.failure, call.ticket.phase) =
                        (Some(Reason::ChangedThread), Phase::default());
                }
            }
            Event::End(id, end) => self.end(thread, id, end, at),
            Event::Moved(id, node) => self.moved(thread, id, node),
            Event::Shared(id) => {
                if let Some(top) = state.stack.last() {
                    let held = self
                        .calls
                        .chain(top.call)
                        .filter(|&it| self.calls.calls[it].holds > 0)
                        .collect();
                    self.hold(id, held);
                }
            }
            Event::Unshared(id) => self.unshare(id),
            Event::FutureEnds { call, is_complete, has_lapsed } => {
                let Some(call) = self.futures.remove(&call) else { return };
                self.pending.remove(&call);
                if has_lapsed && self.threads.len() > 1 {
                    self.calls.calls[call].suspicions.push((Suspicion::default(), StreamId::NONE));
                }
                let failure = &mut self.calls.calls[call].sum.failure;
                if !is_complete && *failure != Some(Reason::SampledOut) {
                    *failure = Some(Reason::Cancelled);
                }
                self.returned(call);
            }
            Event::Graph(replay) => state.graph = Some(replay),
            Event::Gap => {
                self.stall = None;
                self.streams.add_gap(at);
                self.peers.watched_since = at;
            }
            Event::BudgetExceeded => self.figures.note_budget_exceeded(at),
            Event::Allocated(block, node) => self.allocated(thread, at, block, node),
            Event::AllocationCaptured => self.memory.peak.is_lower_bound = true,
            Event::Freed(address) => self.memory.free(address, &mut self.figures),
            Event::Launch(launch) => self.launched(thread, at, &launch),
            Event::Captured => {
                for frame in &state.stack {
                    self.calls.calls[frame.call].sum.was_captured = true;
                }
            }
            Event::Wait(wait) => self.waited(thread, at, &wait),
            Event::Observed(other, score) => state.worker.observed(other, score),
            Event::ThreadName(name) => state.name = Some(name),
            Event::ThreadEnds => self.thread_ends(thread, at),
        }
    }

    /// The call that a new one on `thread` is inside, and the part of it.
    fn caller_of(
        &mut self,
        thread: ThreadId,
        at: Tick,
        node: &'static Node,
    ) -> (Option<CallKey>, Option<PartKey>) {
        if let Some(top) = self.threads.get(&thread).and_then(|state| state.stack.last()) {
            return (Some(top.call), self.innermost_part(thread));
        }
        // With a parent in its node, it is inside a call that is only counted.
        let verdict = node.parent.is_none().then(|| self.judge(thread, at, Unowned::Call(node)));
        let state = self.threads.entry(thread).or_default();
        (state.adopter, state.suspects) = (None, Vec::new());
        match verdict {
            Some(Verdict::Owner(call)) => {
                let root = self.calls.calls[call].ticket.node.chain().last();
                state.adopter = root.map(|root| (call, root.row.address()));
                return (Some(call), self.calls.part_for_work(call));
            }
            // A suspect may be gone by the first launch, while its callers are still open.
            Some(Verdict::Outside(suspects)) => {
                for (suspect, suspicion) in suspects {
                    state
                        .suspects
                        .extend(self.calls.chain(suspect).map(|it| (it, suspicion.clone())));
                }
            }
            None => {}
        }
        (None, None)
    }

    fn open_call(&mut self, opening: Opening, caller: Option<CallKey>, began: Tick) -> CallKey {
        let Opening { mut node, mut phase, is_recursive: mut recursive, weight } = opening;
        if let Some(caller) = caller.and_then(|caller| self.calls.calls.get(caller))
            && (caller.is_grafted || (node.parent.is_none() && !recursive))
        {
            let caller = caller.ticket;
            node = self.graft(node, Some(caller.node));
            phase.inherited |= caller.phase.is_warmup();
            recursive = std::ptr::eq(node, caller.node);
        }
        let is_grafted = !std::ptr::eq(node, opening.node);
        self.calls.open(
            Ticket { node, phase, recursive, began, weight, stretch: None },
            caller,
            is_grafted,
        )
    }

    fn begin_part(
        &mut self,
        thread: ThreadId,
        (id, call, outer): (CallId, CallKey, Option<PartKey>),
        begin: Begin,
        at: Tick,
    ) {
        let now = Moment { tick: at, timestamp: begin.timestamp };
        if now.timestamp != Timestamp::UNREAD {
            self.clocks = now;
        }
        let mut part = Part::new(call, outer, begin.method, now);
        (part.stream, part.lead) = (begin.stream, Nanos(begin.lead.into()));
        let part = self.calls.add_part(part);
        self.push(thread, Frame { id, call, part: Some(part) });
    }

    fn push(&mut self, thread: ThreadId, frame: Frame) {
        let stack = &mut self.threads.entry(thread).or_default().stack;
        if stack.is_empty() {
            self.in_calls.insert(thread);
        }
        stack.push(frame);
    }

    fn end(&mut self, thread: ThreadId, id: CallId, end: End, at: Tick) {
        let Some(state) = self.threads.get_mut(&thread) else { return };
        let markers = state.markers.take();
        let Some(depth) = state.stack.iter().rposition(|frame| frame.id == id) else { return };
        let Frame { call, part, .. } = state.stack.remove(depth);
        let name = state.name.clone().map(|name| (thread, name));
        if state.stack.is_empty() {
            self.in_calls.remove(&thread);
            self.note_outlasting(call);
        }
        let Some(key) = part else { return self.unshare(id) };

        let is_full = self.calls.calls.len() > limits::PENDING_CALLS;
        let (part, own) = (&mut self.calls.parts[key], &mut self.calls.calls[call]);
        own.host += at.since(part.began.tick);
        // What went to a stream that it uses itself is inside its span, whoever owns it.
        own.suspicions.retain(|&(_, stream)| own.is_async || !part.has_lane(stream));
        let has_work =
            !part.lanes.is_empty() || part.method == Method::UnwatchedEvents || end.lapse.is_some();
        part.has_untraced_work |= end.lapse.is_some();
        part.lapse = end.lapse;
        own.is_watched &= end.lapse.is_none()
            && !end.was_cut_off
            && !matches!(part.method, Method::Unmeasured(_) | Method::UnwatchedEvents);
        if let Some(tally) = end.lapse.and_then(|_| self.figures.tally(own.ticket)) {
            tally.kernels_of(own.ticket).is_cut = true;
        }
        part.failure = match part.method {
            Method::Unmeasured(reason) => Some(reason),
            _ if end.was_cut_off => Some(Reason::NoRecords),
            _ if end.lapse.is_some() && part.lanes.is_empty() && markers.is_none() => {
                Some(Reason::SampledOut)
            }
            _ if has_work && is_full => Some(Reason::Backlog),
            _ => part.failure,
        };
        match markers.filter(|_| has_work && part.failure.is_none()) {
            Some(Ok(markers)) => {
                part.unreached += 1;
                self.unread.push((key, markers));
            }
            lacking => {
                part.events = lacking.and_then(Result::err).map(Err);
                part.is_on_records |= !part.lanes.is_empty();
            }
        }
        if part.method != Method::Unmeasured(Reason::SampledOut)
            && let Some(timeline) = self.figures.timeline(own.ticket)
        {
            let entered = Tick(part.began.tick.0 - part.lead.0);
            part.on_timeline = timeline.add_call(own.ticket, name, (entered, at));
        }
        let is_async = own.is_async;
        let timestamp = match end.timestamp {
            Timestamp::UNREAD => part.began.timestamp_at(at),
            read => read,
        };
        self.calls.end_part(key, Moment { tick: at, timestamp }, &mut self.streams);
        self.calls.check_part(key, &self.streams, &mut self.figures);
        if is_async {
            self.pending.insert(call);
        } else {
            self.returned(call);
        }
    }

    /// Calls on other threads that began inside `ended` and are still running are not its helpers.
    fn note_outlasting(&mut self, ended: CallKey) {
        let ended = self.calls.calls[ended].ticket;
        for other in self
            .in_calls
            .iter()
            .filter_map(|other| self.threads.get(other))
            .filter(|it| it.adopter.is_none())
            .take(64)
        {
            let Some(root) = other.stack.first().map(|root| self.calls.calls[root.call].ticket)
            else {
                continue;
            };
            if root.began > ended.began && !std::ptr::eq(root.node.row, ended.node.row) {
                self.peers.outlasted(root.node.row.address(), ended.node.row.address());
            }
        }
    }

    fn returned(&mut self, key: CallKey) {
        let call = &mut self.calls.calls[key];
        call.has_returned = true;
        if call.sum.failure == Some(Reason::SampledOut) {
            call.ticket.phase = Phase::default();
        }
        if let Some(tally) = self.figures.tally(call.ticket) {
            let was_timed = !matches!(
                call.sum.failure,
                Some(Reason::SampledOut | Reason::StillRunning | Reason::ChangedThread)
            );
            tally.count(call.ticket, was_timed.then_some(call.host));
        }
        self.calls.release(key, &mut self.streams, &mut self.figures);
    }

    fn moved(&mut self, thread: ThreadId, id: CallId, node: &'static Node) {
        let Some(ThreadState { stack, .. }) = self.threads.get(&thread) else { return };
        let Some(depth) = stack.iter().rposition(|frame| frame.id == id) else { return };
        let (Frame { call, part: Some(part), .. }, caller) =
            (stack[depth], stack[..depth].last().copied())
        else {
            return;
        };
        self.calls.parts[part].outer =
            caller.and_then(|it| it.part.or_else(|| self.calls.part_for_work(it.call)));
        let above = caller.map(|caller| {
            (self.calls.calls[caller.call].ticket, self.calls.calls[caller.call].is_grafted)
        });
        let filed_in = match above {
            Some((above, true)) => self.graft(node, Some(above.node)),
            _ => node,
        };
        let call = &mut self.calls.calls[call];
        // An async call's other polls are filed where it began.
        if !call.is_async {
            (call.caller, call.is_grafted) =
                (caller.map(|caller| caller.call), !std::ptr::eq(filed_in, node));
            call.ticket.node = filed_in;
            call.ticket.recursive =
                above.is_some_and(|(above, _)| std::ptr::eq(above.node, filed_in));
            call.ticket.phase.inherited &= above.is_some_and(|(above, _)| above.phase.is_warmup());
        }
    }

    fn hold(&mut self, id: CallId, calls: Vec<CallKey>) {
        for &call in &calls {
            self.calls.calls[call].holds += 1;
        }
        self.shares.insert(id, calls);
    }

    pub(super) fn unshare(&mut self, id: CallId) {
        for call in self.shares.remove(&id).unwrap_or_default() {
            self.calls.release(call, &mut self.streams, &mut self.figures);
        }
    }

    /// Its calls that are still running will never return.
    fn thread_ends(&mut self, thread: ThreadId, at: Tick) {
        while let Some(&Frame { id, call, part }) =
            self.threads.get(&thread).and_then(|it| it.stack.last())
        {
            if let Some(part) = part {
                let call = &mut self.calls.calls[call];
                (call.sum.failure, call.ticket.phase) =
                    (Some(Reason::StillRunning), Phase::default());
                self.calls.parts[part].method = Method::Unmeasured(Reason::StillRunning);
            }
            self.end(
                thread,
                id,
                End {
                    timestamp: Timestamp::UNREAD,
                    was_alone: false,
                    was_cut_off: false,
                    lapse: None,
                },
                at,
            );
        }
        if let Some(mut ended) = self.threads.remove(&thread) {
            ended.counters.take(&mut self.figures);
        }
        self.threads.values_mut().for_each(|other| other.worker.forget(thread));
    }
}
