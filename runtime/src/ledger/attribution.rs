//! Gives each launch, and each outermost call, to the calls that it belongs to.

use super::Ledger;
use super::calls::{CallKey, PartKey};
use super::ownership::{Candidate, Suspicion, Verdict, Waiter};
use super::records::{Launcher, Operation};
use crate::clock::{Moment, Tick, Timestamp};
use crate::cuda::StreamId;
use crate::cuda::cupti::Block;
use crate::log::{Launch, Method, ThreadId};
use crate::tree::Node;

/// With more threads in calls or more pending futures than this, the evidence cannot leave one.
const MOST_CANDIDATES: usize = 64;

/// What a thread with no open call is doing.
#[derive(Clone, Copy)]
pub(super) enum Unowned {
    Launch(StreamId),
    Call(&'static Node),
}

impl<M> Ledger<M> {
    /// The part that takes the launches of a thread's innermost call.
    pub(super) fn innermost_part(&mut self, thread: ThreadId) -> Option<PartKey> {
        let top = self.threads.get(&thread)?.stack.last()?;
        top.part.or_else(|| self.calls.part_for_work(top.call))
    }

    pub(super) fn launched(&mut self, thread: ThreadId, at: Tick, launch: &Launch) {
        self.streams.prepare(launch, at);
        if !launch.queues.is_work() {
            return self.streams.add_untraced(launch, at);
        }
        let was_tracing = launch.queued.timestamp != Timestamp::UNREAD;
        if was_tracing {
            self.clocks = launch.queued;
        }
        let is_traced = was_tracing && launch.queues.gets_records();
        self.end_stall(at);
        let innermost = self.owner_of_launch(thread, at, launch);
        let launcher = self.count_launch(thread, (at, launch), innermost, is_traced);
        let tick = if was_tracing { launch.queued.tick } else { at };
        let clocks = Moment { tick, timestamp: self.clocks.timestamp_at(tick) };
        let (mut owners, mut next) = (Vec::new(), innermost);
        while let Some(key) = next
            && let Some(part) = self.calls.parts.get_mut(key).filter(|part| part.ended.is_none())
        {
            self.calls.calls[part.call].usage.launches += 1;
            part.add_launch(key, (launch, at), clocks, &mut self.streams);
            if is_traced && part.is_measured() {
                part.unrecorded += 1;
                owners.push(key);
            }
            part.has_untraced_work |= !is_traced && launch.queues.gets_records();
            next = part.outer;
        }

        let graph = self.threads.get_mut(&thread).and_then(|thread| thread.graph.take());
        let replays = graph
            .as_ref()
            .map_or_else(Vec::new, |replay| self.count_replays(replay, innermost, (at, is_traced)));
        if is_traced {
            let graph = graph.map(|replay| replay.graph);
            self.streams.add_traced(Operation {
                at,
                launch: *launch,
                owners,
                launcher,
                graph,
                replays,
            });
        } else {
            self.streams.add_untraced(launch, at);
        }
    }

    /// Counts a call, or a kind of work outside the calls, as one that has kernels of its own.
    fn count_launch(
        &mut self,
        thread: ThreadId,
        (at, launch): (Tick, &Launch),
        owner: Option<PartKey>,
        is_traced: bool,
    ) -> Launcher {
        let Some(state) = self.threads.get_mut(&thread) else { return Launcher::Unknown };
        state.has_synced = false;
        if !launch.queues.gets_records() || launch.is_in_counted_call {
            return Launcher::Unknown;
        }
        let Some(part) = owner.and_then(|part| self.calls.parts.get(part)) else {
            let has_replays = state.graph.as_ref().is_some_and(|it| !it.graph.calls.is_empty());
            let kind =
                launch.kind_outside_calls.filter(|_| at >= self.figures.since && !has_replays);
            let stretch = kind
                .and_then(|kind| self.figures.outside.count(kind, state.name.as_ref(), is_traced));
            return kind
                .zip(stretch)
                .map_or(Launcher::Unknown, |(kind, stretch)| Launcher::Outside(kind, stretch));
        };
        let call = &mut self.calls.calls[part.call];
        if part.is_measured()
            && call.ticket.stretch.is_none()
            && let Some(tally) = self.figures.tally(call.ticket)
        {
            let is_traced =
                is_traced && matches!(part.method, Method::TracedEvents | Method::Records);
            call.ticket.stretch =
                Some(tally.kernels_of(call.ticket).count(call.ticket.weight, is_traced));
        }
        Launcher::Call(call.ticket)
    }

    /// `node` is its thread's innermost call, as far as that thread knows.
    pub(super) fn allocated(
        &mut self,
        thread: ThreadId,
        at: Tick,
        block: Block,
        node: Option<&'static Node>,
    ) {
        let state = self.threads.entry(thread).or_default();
        let call = state.stack.last().map(|top| top.call).or(state.helped);
        let call = call.and_then(|call| self.calls.calls.get(call)).filter(|call| call.holds > 0);
        let node = call
            .filter(|call| call.is_grafted || node.is_none())
            .map(|call| call.ticket.node)
            .or(node);
        self.memory.allocate(block, (node, at), &mut self.figures);
    }

    fn owner_of_launch(&mut self, thread: ThreadId, at: Tick, launch: &Launch) -> Option<PartKey> {
        let state = self.threads.entry(thread).or_default();
        let Some(root) = state.stack.first().map(|root| root.call) else {
            launch.kind_outside_calls?;
            return match self.judge(thread, at, Unowned::Launch(launch.stream)) {
                Verdict::Owner(call) => {
                    self.threads.entry(thread).or_default().helped = Some(call);
                    self.calls.part_for_work(call)
                }
                Verdict::Outside(suspects) => {
                    self.suspect(suspects, launch.stream);
                    None
                }
            };
        };
        let (suspects, adopter) = (std::mem::take(&mut state.suspects), state.adopter);
        self.suspect(suspects, launch.stream);
        if let Some((adopter, row)) = adopter
            && self.calls.calls.get(adopter).is_none_or(|adopter| adopter.holds == 0)
            && let Some(root) = self.calls.calls.get(root)
        {
            self.peers.outlasted(root.ticket.node.row.address(), row);
        }
        self.innermost_part(thread)
    }

    /// Notes of each call and its callers that a launch on `stream` may have been theirs.
    fn suspect(&mut self, suspects: Vec<(CallKey, Suspicion)>, stream: StreamId) {
        for (suspect, suspicion) in suspects {
            for call in self.calls.chain(suspect).collect::<Vec<_>>() {
                let call = &mut self.calls.calls[call];
                let noted = (suspicion.clone(), stream);
                if !call.has_returned
                    && call.suspicions.len() < MOST_CANDIDATES
                    && !call.suspicions.contains(&noted)
                {
                    call.suspicions.push(noted);
                }
            }
        }
    }

    pub(super) fn judge(&mut self, thread: ThreadId, at: Tick, work: Unowned) -> Verdict<CallKey> {
        let (stream, row) = match work {
            Unowned::Launch(stream) => (Some(stream), None),
            Unowned::Call(node) => (None, Some(node.row)),
        };
        let mut open = self.candidates(thread, stream);
        let calls = &self.calls;
        // Calls of one function on several threads run beside each other.
        let may_own = |call: CallKey| {
            let mut callers = calls.calls[call].ticket.node.chain();
            row.is_none_or(|row| !callers.any(|caller| std::ptr::eq(caller.row, row)))
        };
        let encloses = |outer, inner| calls.chain(inner).any(|call| call == outer);
        let worker = &mut self.threads.entry(thread).or_default().worker;
        self.peers.judge(
            (worker, at, row.map(crate::tree::Row::address)),
            &mut open,
            may_own,
            encloses,
        )
    }

    fn candidates(&self, worker: ThreadId, stream: Option<StreamId>) -> Vec<Candidate<CallKey>> {
        let calls = &self.calls;
        let candidate = |waiter, call: CallKey, root: CallKey| {
            let uses_stream = |&call: &CallKey| {
                let call = &calls.calls[call];
                let part = call.open_part.map(|part| &calls.parts[part]);
                stream.is_some_and(|stream| {
                    call.stream == Some(stream)
                        || part.is_some_and(|it| it.stream == Some(stream) || it.has_lane(stream))
                })
            };
            let (inner, root) = (calls.calls.get(call)?.ticket, calls.calls.get(root)?.ticket);
            Some(Candidate {
                waiter,
                call,
                began: root.began,
                row: root.node.row.address(),
                inner_row: inner.node.row.address(),
                stream_user: calls.chain(call).find(uses_stream),
            })
        };
        let threads = self.in_calls.iter().filter(|&&other| other != worker).filter_map(|other| {
            let stack = &self.threads.get(other)?.stack;
            candidate(Waiter::Thread(*other), stack.last()?.call, stack.first()?.call)
        });
        let is_executor = self.threads.get(&worker).is_some_and(|worker| worker.has_polled);

        // What a poll hands out may start before that poll has returned.
        let polled = self.in_calls.iter().filter_map(|other| {
            let top = self.threads.get(other)?.stack.last()?;
            (top.part.is_some() && calls.calls[top.call].is_async).then_some(&top.call)
        });
        let futures = self.pending.iter().chain(polled).filter(|_| !is_executor);
        let futures = futures.filter_map(|&call| candidate(Waiter::Futures, call, call));
        threads.take(MOST_CANDIDATES).chain(futures.take(MOST_CANDIDATES)).collect()
    }
}
