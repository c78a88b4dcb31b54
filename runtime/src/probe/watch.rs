//! What a thread notes of its own driver calls, from CUPTI's callbacks. Nothing here calls CUDA.

use std::sync::Arc;

use super::budget::cost;
use super::graphs::{Captured, ClonedNode, Origin};
use super::sampler::Rate;
use super::thread::{Role, Thread, Tracing};
use crate::clock::{Moment, Tick, Timestamp};
use crate::cuda::cupti::{BUFFERS, Cupti, DriverCall, Effect, Heap, Queues, Resource, WorkKind};
use crate::cuda::{GraphHandle, Stream, StreamKind};
use crate::log::{Blocking, Event, Idle, Launch, NodeKind, Replay, Wait};
use crate::report::Nanos;
use crate::sync::lock;

/// A copy that takes longer than this on the host has not only been queued.
const LONGEST_QUEUEING: Nanos = Nanos(50_000);

/// The watched call that a thread is inside.
#[derive(Default)]
pub(super) struct InDriver {
    effect: Option<Effect>,
    /// Only for a call that may wait. A copy's has a timestamp only if records are on.
    began: Moment,
    stream: Option<Arc<Stream>>,
    /// Whether records were on when it began.
    is_traced: bool,
    held_up: u16,
    kind_outside_calls: Option<WorkKind>,
    was_captured: bool,
    graph: Option<Replay>,
    /// What an instantiation has cloned so far.
    clones: Vec<ClonedNode>,
}

impl Thread {
    #[inline]
    pub(crate) fn driver_call_begins(&mut self, cupti: &Cupti, call: &DriverCall) {
        self.presence.set_in_driver(true);
        cupti.keep_unmuted(call);
        if self.shared.attention.dismisses(call.effect) {
            return;
        }
        (self.in_driver.effect, self.in_driver.was_captured) = (Some(call.effect), false);
        call.freed_address().inspect(|&address| self.log.write(Tick::now(), Event::Freed(address)));
        match call.effect {
            Effect::Queue(queues, _) => self.launch_begins(cupti, call, queues),
            Effect::SyncStream
            | Effect::SyncContext
            | Effect::SyncGivenContext
            | Effect::SyncEvent => {
                // It shows a stream to be idle only until a launch that goes unnoticed.
                self.unmute();
                self.log_any_gap();
                self.in_driver.began = Moment { tick: Tick::now(), timestamp: cupti.timestamp() };
            }
            Effect::HoldDriver if !cupti.is_tracing() => {}
            Effect::HoldDriver | Effect::Free(Heap::Context) => {
                self.in_driver.began = Moment { tick: Tick::now(), timestamp: cupti.timestamp() };
            }
            Effect::BeginCapture => {
                let stream = self.stream_of(call);
                self.shared.streams.begin_capture(&stream);
            }
            // By the time that it returns, another thread may have a new one at the same address.
            Effect::DestroyExec => {
                call.executable().inspect(|&it| lock(&self.shared.graphs).destroy(it));
            }
            _ => {}
        }
    }

    #[inline]
    pub(crate) fn driver_call_returns(&mut self, cupti: &Cupti, call: &DriverCall) {
        self.presence.set_in_driver(false);
        // Its start was dismissed, or came before we subscribed.
        if self.in_driver.effect.take().is_none() {
            return self.dismissed_call_returns(cupti, call);
        }
        let (streams, mut began) =
            (&self.shared.streams, std::mem::take(&mut self.in_driver.began));

        let (mut idle, mut blocking) = (Idle::Nothing, Blocking::Sync);
        match call.effect {
            Effect::Queue(queues, _) => {
                self.launch_returns(cupti, call, queues, began);
                blocking = Blocking::Unsure;
                if queues == Queues::Transfer {
                    (blocking, began) = self.after_transfer(cupti, call, began);
                }
            }
            Effect::HoldDriver => blocking = Blocking::Unsure,
            Effect::Free(_) => blocking = Blocking::Free,
            Effect::Allocate(Heap::Pool) if self.is_capturing => {
                self.log.write(Tick::default(), Event::AllocationCaptured);
            }
            Effect::Allocate(_) => {
                let node = self.frames.last().map(|frame| frame.node);
                call.allocated_block()
                    .inspect(|&block| self.log.write(Tick::now(), Event::Allocated(block, node)));
            }
            Effect::Record(_) if self.stream_of(call).id.kind != StreamKind::Legacy => {}
            Effect::Record(_) => {
                self.launch_begins(cupti, call, Queues::Ordering);
                self.launch_returns(cupti, call, Queues::Ordering, began);
            }
            Effect::QueueAnywhere => streams.note_barrier(),
            Effect::SyncStream if call.succeeded() => {
                idle = Idle::Stream(self.stream_of(call).id.number);
            }
            Effect::SyncContext | Effect::SyncGivenContext
                if call.succeeded()
                    && call.given_context().is_none_or(|given| Some(given) == call.context()) =>
            {
                idle = Idle::Context(call.context_number());
            }
            Effect::CreateStream(_) => {
                call.created_stream().inspect(|&(handle, flag)| streams.note_created(handle, flag));
            }
            Effect::BeginCapture if call.succeeded() => self.capture_began(),
            Effect::BeginCapture => streams.end_capture(self.stream_of(call).id),
            Effect::EndCapture if call.ended_a_capture() => {
                streams.end_capture(self.stream_of(call).id);
                if std::mem::take(&mut self.is_capturing) {
                    self.shared.attention.release();
                }
            }
            Effect::Instantiate | Effect::UpdateExec | Effect::EditExec => {
                self.executable_changed(cupti, call);
            }
            _ => {}
        }
        if began.timestamp != Timestamp::UNREAD {
            let wait = Wait {
                began: began.tick,
                interval: (began.timestamp, cupti.timestamp()),
                idle,
                blocking,
            };
            self.log.write(Tick::now(), Event::Wait(wait));
        }
        // Sampling less would not save what is noted in any case.
        if !self.shared.attention.is_paused() {
            self.spend(cost::CALLBACK);
        }
    }

    /// Whether a copy has blocked its thread, and then when it began on both clocks.
    #[inline]
    fn after_transfer(
        &mut self,
        cupti: &Cupti,
        call: &DriverCall,
        began: Moment,
    ) -> (Blocking, Moment) {
        let tick = Tick::now();
        if tick.since(began.tick) <= LONGEST_QUEUEING || self.in_driver.was_captured {
            return (Blocking::Unsure, began);
        }
        let timestamp = match began.timestamp {
            Timestamp::UNREAD => {
                Moment { tick, timestamp: cupti.timestamp() }.timestamp_at(began.tick)
            }
            read => read,
        };
        (Blocking::Copy(self.stream_of(call).id), Moment { timestamp, ..began })
    }

    #[inline]
    fn stream_of(&mut self, call: &DriverCall) -> Arc<Stream> {
        Arc::clone(self.streams.watched(&self.shared.streams, call.stream(), call.context()))
    }

    #[inline]
    fn launch_begins(&mut self, cupti: &Cupti, call: &DriverCall, queues: Queues) {
        let stream = self.stream_of(call);
        if queues == Queues::Ordering && self.shared.streams.are_capturing() {
            self.shared.streams.may_join_capture(&stream);
        }
        if queues == Queues::Graph {
            self.in_driver.graph = call.executable().and_then(|it| self.replay_of(it));
        }
        self.in_driver.held_up = 0;
        self.in_driver.kind_outside_calls = self.frames.is_empty().then(|| call.work_kind());
        if queues.is_work() && self.needs_record(&stream) && !self.presence.holds.has_tracing() {
            let began = (!cupti.is_tracing()).then(|| cupti.timestamp());
            self.hold_tracing(cupti);
            let micros = began.map_or(0, |began| cupti.timestamp().since(began).0 / 1_000);
            self.in_driver.held_up = micros.try_into().unwrap_or(u16::MAX);
        }
        self.in_driver.is_traced = cupti.is_tracing();
        if queues == Queues::Transfer {
            let timestamp =
                if self.in_driver.is_traced { cupti.timestamp() } else { Timestamp::UNREAD };
            self.in_driver.began = Moment { tick: Tick::now(), timestamp };
        }
        self.in_driver.stream = Some(stream);
    }

    #[inline]
    fn needs_record(&mut self, stream: &Stream) -> bool {
        self.shared.threads.note_launch();
        self.notice_lapse();
        if self.frames.is_empty() {
            self.look_around();
        }
        let needs = self.needs();
        if ![0, stream.id.number].contains(&needs.events_on) {
            // It has left the stream that its events are on.
            for frame in &mut self.frames {
                frame.needs.tracing = Tracing::ForGpuTime;
            }
            self.publish();
        }
        let has_timed_replays = self.in_driver.graph.as_ref().is_some_and(|it| it.weight > 0);
        let has_replays =
            self.in_driver.graph.as_ref().is_some_and(|it| !it.graph.calls.is_empty());
        let outside = self.in_driver.kind_outside_calls.filter(|_| !has_replays);
        self.is_launch_awaited(stream.id)
            | outside.is_some_and(|kind| self.is_outside_launch_due(kind))
            | has_timed_replays
            | (self.needs().tracing != Tracing::No)
    }

    #[inline]
    fn launch_returns(&mut self, cupti: &Cupti, call: &DriverCall, queues: Queues, began: Moment) {
        let InDriver { is_traced, held_up, was_captured, kind_outside_calls, .. } = self.in_driver;
        let (stream, graph) = (self.in_driver.stream.take(), self.in_driver.graph.take());

        if let Some(stream) = stream.filter(|_| call.succeeded()) {
            let streams = &self.shared.streams;
            stream.note_queued();
            if stream.id.kind == StreamKind::Legacy {
                streams.note_barrier();
            }
            if call.was_dependent_launch() && !was_captured {
                stream.note_dependent_launch();
            }
            if was_captured {
                self.log.write(Tick::default(), Event::Captured);
            } else {
                let moment = match queues {
                    _ if !is_traced => Moment::default(),
                    // A copy may have run by the time that it returns.
                    Queues::Transfer => began,
                    _ => Moment { tick: Tick::now(), timestamp: cupti.timestamp() },
                };
                let launch = Launch {
                    stream: stream.id,
                    context: call.context_number(),
                    queues,
                    queued: moment,
                    correlation: call.correlation(),
                    buffers_lent: if is_traced { BUFFERS.lent() } else { 0 },
                    held_up,
                    kind_outside_calls,
                    is_in_counted_call: self
                        .frames
                        .last()
                        .is_some_and(|it| it.role == Role::Counted),
                };
                self.log_launch(launch, graph, stream);
            }
        }
        if self.presence.holds.has_tracing() {
            self.release_unneeded();
        }
    }

    #[inline]
    fn log_launch(&mut self, launch: Launch, graph: Option<Replay>, stream: Arc<Stream>) {
        let now = Tick::now();
        let records = graph.as_ref().map_or(1, |replay| replay.graph.nodes.len() as u64);
        if let Some(replay) = graph {
            self.log.write(now, Event::Graph(replay));
        }
        self.log.write(now, Event::Launch(launch));
        if launch.queues.is_work() {
            self.shared.streams.note_work(&stream);
            self.presence.set_stream(stream.id);
            self.streams.note_launch(stream);
        }
        if launch.queued.timestamp != Timestamp::UNREAD {
            (self.shared.hooks.wake)();
            self.unbilled.0 += Nanos(records * cost::RECORD.0);
        }
    }

    /// Decides whether this launch times the calls that the graph repeats.
    fn replay_of(&mut self, executable: GraphHandle) -> Option<Replay> {
        let mut graphs = lock(&self.shared.graphs);
        let (graph, mut weight) = (graphs.get(executable)?, 0);
        let sampler = graphs.sampler(executable);
        let era = self.shared.budget.era();
        if sampler.is_in_gap(era, &mut self.random) && !self.caller_is_in_warmup() {
            sampler.pass_over();
        } else if !graph.calls.is_empty() {
            // The ledger counts them, and may be a moment behind.
            let is_new = graph.calls.iter().any(|call| call.node.row.is_new());
            let is_warm = graph.calls.iter().all(|call| call.node.row.is_warm());
            let rate = if is_warm { self.rate(0, is_new) } else { Rate::OneIn(1) };
            sampler.cost = cost::TRACING_TURN + Nanos(graph.nodes.len() as u64 * cost::RECORD.0);
            weight = sampler.measure((rate, era), Tick::now, &mut self.random);
            self.unbilled.1 += graph.calls.len() as u64;
        }
        Some(Replay { graph, launcher: self.frames.last().map(|frame| frame.node), weight })
    }

    /// The calls that hold a whole capture are not in its graph.
    fn capture_began(&mut self) {
        if !std::mem::replace(&mut self.is_capturing, true) {
            self.take_watch();
        }
        for timing in &mut self.timings {
            timing.captured.take().inspect(|captured| captured.split());
        }
    }

    pub(super) fn innermost_captured(&self) -> Option<&Arc<Captured>> {
        self.timings.iter().rev().find_map(|timing| timing.captured.as_ref())
    }

    pub(crate) fn graph_changes(&mut self, cupti: &Cupti, change: Resource) {
        let shared = self.shared;
        let graphs = || lock(&shared.graphs);
        match change {
            Resource::NodeCreated { graph, node } => {
                let origin = match self.in_driver.effect {
                    Some(Effect::Queue(queues, _)) if queues.is_work() => {
                        self.in_driver.was_captured = true;
                        match self.innermost_captured() {
                            None if self.frames.is_empty() => Origin::Helper,
                            call => Origin::Captured(call.cloned()),
                        }
                    }
                    Some(Effect::AddNode) => Origin::Added(NodeKind::Work),
                    _ => Origin::Added(NodeKind::Other),
                };
                graphs().add(graph, node, origin);
            }
            Resource::NodeCloned { node, original } => {
                // SAFETY: the driver has just made the node.
                let id = unsafe { cupti.graph_node_id(node) };
                let clone = graphs().note_clone(node, id, original);
                if matches!(self.in_driver.effect, Some(Effect::Instantiate)) {
                    self.in_driver.clones.push(clone);
                }
            }
            Resource::NodeDepends { node, on } => graphs().note_dependency(node, on),
            Resource::NodeEnds(node) => graphs().remove(node),
            Resource::ContextCreated | Resource::ContextEnds(_) | Resource::StreamEnds(_) => {}
        }
    }

    fn executable_changed(&mut self, cupti: &Cupti, call: &DriverCall) {
        let clones = std::mem::take(&mut self.in_driver.clones);
        let Some(executable) = call.executable().filter(|_| call.succeeded()) else { return };
        let mut graphs = lock(&self.shared.graphs);
        match (call.effect, call.updating_graph()) {
            (Effect::Instantiate, _) => {
                // It may have queued an upload.
                self.shared.streams.note_barrier();
                // SAFETY: only nodes whose end the driver has not announced are asked about, and
                // nothing else has the new executable yet.
                graphs.instantiate(executable, clones, |node| unsafe { cupti.graph_node_id(node) });
            }
            (_, graph) => graphs.update(executable, graph),
        }
    }
}
