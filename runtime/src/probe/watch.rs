//! What a thread notes of its own driver calls, from CUPTI's callbacks. Nothing here calls CUDA.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::graphs::{Captured, ClonedNode, Origin};
use super::thread::{Role, Thread, Tracing};
use crate::clock::{Moment, Tick, Timestamp};
use crate::cuda::cupti::{BUFFERS, Cupti, DriverCall, Effect, Queues, Resource};
use crate::cuda::{Stream, StreamKind};
use crate::log::{Event, Executable, Idle, Launch, NodeKind, Wait};
use crate::sync::lock;

/// The watched call that a thread is inside.
#[derive(Default)]
pub(super) struct InDriver {
    effect: Option<Effect>,
    /// Only for a call that may wait, and its timestamp only if records are on or it is a sync.
    began: Moment,
    stream: Option<Arc<Stream>>,
    /// Whether records were on when it began.
    is_traced: bool,
    held_up: u16,
    was_captured: bool,
    graph: Option<Arc<Executable>>,
    /// What an instantiation has cloned so far.
    clones: Vec<ClonedNode>,
}

impl Thread {
    #[inline]
    pub(crate) fn driver_call_begins(&mut self, cupti: &Cupti, call: &DriverCall) {
        self.presence.set_in_driver(true);
        (self.in_driver.effect, self.in_driver.was_captured) = (Some(call.effect), false);
        match call.effect {
            Effect::Queue(queues, _) => self.launch_begins(cupti, call, queues),
            Effect::SyncStream
            | Effect::SyncContext
            | Effect::SyncGivenContext
            | Effect::SyncEvent => {
                self.in_driver.began = Moment { tick: Tick::now(), timestamp: cupti.timestamp() };
            }
            Effect::HoldDriver if cupti.is_tracing() => {
                self.in_driver.began = Moment { tick: Tick::now(), timestamp: cupti.timestamp() };
            }
            Effect::BeginCapture => {
                let stream = self.stream_of(call);
                self.shared.streams.begin_capture(&stream);
            }
            _ => {}
        }
    }

    #[inline]
    pub(crate) fn driver_call_returns(&mut self, cupti: &Cupti, call: &DriverCall) {
        self.presence.set_in_driver(false);
        let (streams, began) = (&self.shared.streams, std::mem::take(&mut self.in_driver.began));
        self.in_driver.effect = None;
        let mut idle = Idle::Nothing;
        match call.effect {
            Effect::Queue(queues, _) => self.launch_returns(cupti, call, queues, began),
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
                self.is_capturing = false;
            }
            Effect::Instantiate | Effect::UpdateExec | Effect::EditExec | Effect::DestroyExec => {
                self.executable_changed(cupti, call);
            }
            _ => {}
        }
        if began.timestamp != Timestamp::UNREAD {
            let wait =
                Wait { began: began.tick, interval: (began.timestamp, cupti.timestamp()), idle };
            self.log.write(Tick::now(), Event::Wait(wait));
        }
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
            self.in_driver.graph =
                call.executable().and_then(|it| lock(&self.shared.graphs).get(it));
        }
        self.in_driver.held_up = 0;
        if queues.is_work() && self.needs_record(&stream) && !self.holds_tracing {
            let began = (!cupti.is_tracing()).then(|| cupti.timestamp());
            self.hold_tracing(cupti);
            let micros = began.map_or(0, |began| cupti.timestamp().since(began).0 / 1_000);
            self.in_driver.held_up = micros.try_into().unwrap_or(u16::MAX);
        }
        self.in_driver.is_traced = cupti.is_tracing();
        if queues == Queues::Transfer && self.in_driver.is_traced {
            self.in_driver.began = Moment { tick: Tick::now(), timestamp: cupti.timestamp() };
        }
        self.in_driver.stream = Some(stream);
    }

    #[inline]
    fn needs_record(&mut self, stream: &Stream) -> bool {
        self.shared.threads.note_launch();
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
        let has_timed_replays =
            self.in_driver.graph.as_ref().is_some_and(|it| !it.calls.is_empty());
        self.is_launch_awaited(stream.id)
            | has_timed_replays
            | (self.needs().tracing != Tracing::No)
    }

    #[inline]
    fn launch_returns(&mut self, cupti: &Cupti, call: &DriverCall, queues: Queues, began: Moment) {
        let InDriver { is_traced, held_up, was_captured, .. } = self.in_driver;
        let (stream, graph) = (self.in_driver.stream.take(), self.in_driver.graph.take());
        // The callbacks may have been turned on in the middle of the call.
        if let Some(stream) = stream.filter(|_| call.succeeded()) {
            let streams = &self.shared.streams;
            stream.note_queued();
            if stream.id.kind == StreamKind::Legacy {
                streams.note_barrier();
            }
            if call.was_dependent_launch() {
                stream.note_dependent_launch();
            }
            if was_captured {
                self.log.write(Tick::default(), Event::Captured);
            } else if queues != Queues::Allocation {
                let timestamp = match queues {
                    _ if !is_traced => Timestamp::UNREAD,
                    // A copy may have run by the time that it returns.
                    Queues::Transfer => began.timestamp,
                    _ => cupti.timestamp(),
                };
                let launch = Launch {
                    stream: stream.id,
                    context: call.context_number(),
                    queues,
                    timestamp,
                    correlation: call.correlation(),
                    buffers_lent: if is_traced { BUFFERS.lent() } else { 0 },
                    held_up,
                    is_in_call: !self.frames.is_empty(),
                };
                self.log_launch(launch, graph, stream);
            }
        }
        if self.holds_tracing {
            self.release_unneeded_tracing();
        }
    }

    #[inline]
    fn log_launch(&mut self, launch: Launch, graph: Option<Arc<Executable>>, stream: Arc<Stream>) {
        let now = Tick::now();
        if let Some(graph) = graph {
            let launcher = self.frames.last().map(|frame| frame.node);
            self.log.write(now, Event::Graph(graph, launcher));
        }
        self.log.write(now, Event::Launch(launch));
        if launch.queues.is_work() {
            self.shared.streams.note_work(&stream);
            self.presence.set_stream(stream.id);
            self.streams.note_launch(stream);
        }
        if launch.timestamp != Timestamp::UNREAD {
            (self.shared.hooks.wake)();
        }
    }

    #[inline]
    pub(super) fn hold_tracing(&mut self, cupti: &Cupti) {
        if !self.holds_tracing && cupti.can_trace() && !self.shared.records_are_full.load(Relaxed) {
            self.holds_tracing = cupti.hold_tracing(self.shared.hooks.check_devices);
            (self.shared.hooks.wake)();
        }
    }

    /// Returns whether this thread has let go of records.
    pub(super) fn release_unneeded_tracing(&mut self) -> bool {
        let releases = self.holds_tracing && self.needs().tracing == Tracing::No;
        if releases {
            self.holds_tracing = false;
            self.shared.cupti.get().inspect(|cupti| cupti.release_tracing());
        }
        releases
    }

    /// The calls that hold a whole capture are not in its graph.
    fn capture_began(&mut self) {
        self.is_capturing = true;
        for frame in &mut self.frames {
            if let Role::Timed(timing) = &mut frame.role {
                timing.captured.take().inspect(|captured| captured.split());
            }
        }
    }

    pub(super) fn innermost_captured(&self) -> Option<&Arc<Captured>> {
        self.frames.iter().rev().find_map(|frame| match &frame.role {
            Role::Timed(timing) => timing.captured.as_ref(),
            Role::Counted | Role::Logged => None,
        })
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
            Resource::ContextEnds(_) | Resource::StreamEnds(_) => {}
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
            (Effect::DestroyExec, _) => graphs.destroy(executable),
            (_, graph) => graphs.update(executable, graph),
        }
    }
}
