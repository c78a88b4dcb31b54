//! Stands in for the probe and the GPU. Every entry, reading and record of the tests is made here.

mod delivery;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::clock::{Interval, Moment, Tick, Timestamp};
use crate::cuda::cupti::{Queues, Record, WorkKind};
use crate::cuda::{DeviceHandle, EventReading, StreamId, StreamKind, StreamLabel};
use crate::ledger::{Ledger, PartKey};
use crate::log::{
    Amounts, Begin, Blocking, CallId, CapturedCall, End, Entry, Event, Executable, ExecutableNode,
    Idle, Launch, Logs, Method, NodeKind, Opening, Replay, ThreadId, Wait, Writer,
};
use crate::report::{Nanos, Reason};
use crate::tree::{Destination, Name, Node, Tree};

/// The stream that events go on.
pub(super) const A: StreamId = StreamId { number: 1, kind: StreamKind::NonBlocking };
pub(super) const B: StreamId = StreamId { number: 2, ..A };
/// Keeps the clocks apart, so that mixing them up shows.
const CLOCK_OFFSET: u64 = 7_000_000_000;

/// A pair of markers is simply what it will read.
type Markers = Result<EventReading, Reason>;

#[derive(Clone, Copy)]
struct Frame {
    id: CallId,
    node: &'static Node,
    is_warmup: bool,
    /// When the GPU reaches its start event, and when the work before that ends.
    start: Option<(u64, u64)>,
}

/// A future, or a `Parent`.
#[derive(Clone, Copy)]
pub(super) struct Handle(Frame);

pub(super) struct Script {
    pub(super) ledger: Ledger<Markers>,
    /// For the functions that are first called from now on.
    pub(super) warmup: u64,
    pub(super) is_tracing: bool,
    /// What the events that are recorded from now on give instead of a time.
    pub(super) event_error: Option<Reason>,
    tree: &'static Tree,
    logs: Logs<Markers>,
    writers: BTreeMap<u32, Writer<Markers>>,
    stacks: BTreeMap<u32, Vec<Frame>>,
    thread: u32,
    now: u64,
    launches: u32,
    /// When each stream's work ends.
    free_at: BTreeMap<u32, u64>,
    /// What the ledger has yet to be given. A stream closes after the entry that it comes with.
    entries: VecDeque<(u32, Entry<Markers>, Vec<StreamId>)>,
    readings: Vec<(PartKey, Markers)>,
    records: Vec<Record>,
}

impl Script {
    pub(super) fn new() -> Self {
        let tree = Box::leak(Box::default());
        Self {
            ledger: Ledger::new(tree),
            warmup: 0,
            is_tracing: true,
            event_error: None,
            tree,
            logs: Logs::new(|| panic!("the script is longer than a ring")),
            writers: BTreeMap::new(),
            stacks: BTreeMap::from([(0, Vec::new())]),
            thread: 0,
            now: 1_000_000,
            launches: 0,
            free_at: BTreeMap::new(),
            entries: VecDeque::new(),
            readings: Vec::new(),
            records: Vec::new(),
        }
    }

    pub(super) fn on(&mut self, thread: u32) -> &mut Self {
        self.thread = thread;
        self.stacks.entry(thread).or_default();
        self
    }

    pub(super) fn host(&mut self, micros: u64) -> &mut Self {
        self.now += micros * 1000;
        self
    }

    pub(super) fn depth(&self) -> usize {
        self.stacks[&self.thread].len()
    }

    pub(super) fn begin(&mut self, name: &'static str, method: Method) -> &mut Self {
        let (frame, opening) = self.open(name);
        let begin = self.push(frame, method);
        self.log(Event::Call(frame.id, opening, begin))
    }

    pub(super) fn end(&mut self) -> &mut Self {
        self.end_at(self.depth() - 1)
    }

    pub(super) fn end_at(&mut self, depth: usize) -> &mut Self {
        let Frame { id, start, .. } = self.stack().remove(depth);
        if let Some((start, _)) = start.filter(|&(_, before)| before != self.free(A)) {
            let elapsed = Nanos(self.free(A).max(self.now) - start);
            let stream = StreamLabel { device: DeviceHandle(0), id: A };
            let reading = EventReading { stream, elapsed, positions: None };
            self.log(Event::Markers(Ok(self.event_error.map_or(Ok(reading), Err))));
        }
        let (timestamp, was_alone) = (stamp(self.now), self.stacks.len() == 1);
        self.log(Event::End(id, End { timestamp, was_alone, was_cut_off: false, lapse: None }));
        for depth in depth..self.depth() {
            let caller = self.stack()[..depth].last().map(|caller| caller.node);
            let Frame { id, node, .. } = self.stack()[depth];
            let node = self.tree.graft(node, caller);
            self.stack()[depth].node = node;
            self.log(Event::Moved(id, node));
        }
        self
    }

    pub(super) fn counted(&mut self, name: &'static str, reason: Reason) -> &mut Self {
        let node = self.open(name).0.node;
        self.log(Event::Counted(node, reason))
    }

    pub(super) fn future(&mut self, name: &'static str) -> Handle {
        let (frame, opening) = self.open(name);
        self.log(Event::Future { call: frame.id, opening, is_skipped: false });
        Handle(frame)
    }

    pub(super) fn poll(&mut self, Handle(future): Handle, method: Method) -> &mut Self {
        let begin = self.push(future, method);
        self.log(Event::Poll(future.id, begin))
    }

    pub(super) fn drop_future(&mut self, Handle(future): Handle, is_complete: bool) -> &mut Self {
        self.log(Event::FutureEnds { call: future.id, is_complete, has_lapsed: false })
    }

    pub(super) fn share(&mut self) -> Handle {
        let top = self.depth() - 1;
        let parent = Frame { id: CallId(self.now), start: None, ..self.stack()[top] };
        self.log(Event::Shared(parent.id));
        Handle(parent)
    }

    pub(super) fn help(&mut self, Handle(parent): Handle) -> &mut Self {
        let id = CallId(self.now);
        self.stack().push(Frame { id, ..parent });
        self.log(Event::Help { until_end_of: id, shared: parent.id })
    }

    pub(super) fn unshare(&mut self, Handle(parent): Handle) -> &mut Self {
        self.log(Event::Unshared(parent.id))
    }

    /// Above zero, `other` is blocked.
    pub(super) fn sees(&mut self, other: u32, score: i8) -> &mut Self {
        self.log(Event::Observed(ThreadId(other), score))
    }

    pub(super) fn end_thread(&mut self) -> &mut Self {
        self.stack().clear();
        self.log(Event::ThreadEnds)
    }

    pub(super) fn kernel(&mut self, stream: StreamId, micros: u64) -> &mut Self {
        self.launch(stream, Queues::Kernel, &[(micros, true)])
    }

    /// Each step takes some time, and may have a record. In a graph, it is the node in its place.
    pub(super) fn launch(
        &mut self,
        on: StreamId,
        queues: Queues,
        steps: &[(u64, bool)],
    ) -> &mut Self {
        self.launches += 1;
        for (node, &(micros, has_record)) in (1..).zip(steps) {
            let interval = Some(self.run(on, micros));
            let graph_node = if queues == Queues::Graph { node } else { 0 };
            let record =
                Record { correlation: self.launches, interval, graph_node, ..Record::default() };
            self.records.extend((has_record && self.is_tracing).then_some(record));
        }
        let launch = Launch {
            stream: on,
            context: 1,
            queues,
            queued: if self.is_tracing {
                Moment { tick: Tick(self.now), timestamp: stamp(self.now) }
            } else {
                Moment::default()
            },
            correlation: self.launches,
            // With a buffer each, launches can complete one by one.
            buffers_lent: self.launches,
            held_up: 0,
            kind_outside_calls: (self.depth() == 0).then_some(WorkKind(on.number)),
            is_in_counted_call: false,
        };
        if queues == Queues::Transfer {
            // As with pageable memory.
            self.now = self.free(on);
        }
        self.log(Event::Launch(launch))
    }

    /// A call comes with its caller's place, and a node with its call's place and its step.
    pub(super) fn replay(
        &mut self,
        calls: &[(&'static str, Option<usize>)],
        nodes: &[(Option<usize>, u64, bool)],
    ) -> &mut Self {
        let mut graph = Executable::default();
        for &(name, caller) in calls {
            let node = self.node(name, None);
            graph.calls.push(CapturedCall { node, caller, amounts: Amounts::NONE, is_whole: true });
        }
        graph
            .nodes
            .extend(nodes.iter().map(|it| ExecutableNode { call: it.0, kind: NodeKind::Work }));
        graph.places.extend((1..).zip(0..nodes.len()));
        let launcher = self.stack().last().map(|top| top.node);
        let steps: Vec<_> = nodes.iter().map(|it| (it.1, it.2)).collect();
        self.log(Event::Graph(Replay { graph: Arc::new(graph), launcher, weight: 1 })).launch(
            A,
            Queues::Graph,
            &steps,
        )
    }

    /// Makes `stream` wait for what `other` has been given so far.
    pub(super) fn order(&mut self, stream: StreamId, other: StreamId) -> &mut Self {
        self.free_at.insert(stream.number, self.free(stream).max(self.free(other)));
        self.launch(stream, Queues::Ordering, &[])
    }

    pub(super) fn sync(&mut self, stream: StreamId) -> &mut Self {
        let began = self.now;
        self.now = self.free(stream).max(began);
        let (interval, idle) = ((stamp(began), stamp(self.now)), Idle::Stream(stream.number));
        self.log(Event::Wait(Wait { began: Tick(began), interval, idle, blocking: Blocking::Sync }))
    }

    pub(super) fn close(&mut self, stream: StreamId) -> &mut Self {
        self.entries.back_mut().expect("an entry comes first").2.push(stream);
        self
    }

    fn log(&mut self, event: Event<Markers>) -> &mut Self {
        self.entries.push_back((self.thread, Entry { at: Tick(self.now), event }, Vec::new()));
        // This orders the entries, and makes the time a unique id.
        self.now += 1;
        self
    }

    fn stack(&mut self) -> &mut Vec<Frame> {
        self.stacks.entry(self.thread).or_default()
    }

    fn node(&self, name: &'static str, caller: Option<&'static Node>) -> &'static Node {
        match self.tree.find(caller, (Name::Given(name), None), self.warmup, || true) {
            Destination::Node(node) => node,
            _ => panic!("the tree is full"),
        }
    }

    fn open(&mut self, name: &'static str) -> (Frame, Opening) {
        let caller = self.stack().last().copied();
        let node = self.node(name, caller.map(|caller| caller.node));
        let phase = node.row.next_phase(caller.is_some_and(|caller| caller.is_warmup));
        let is_recursive = caller.is_some_and(|caller| std::ptr::eq(caller.node, node));
        let frame = Frame { id: CallId(self.now), node, is_warmup: phase.is_warmup(), start: None };
        (frame, Opening { node, phase, is_recursive, weight: 1 })
    }

    fn push(&mut self, frame: Frame, method: Method) -> Begin {
        let has_events = !matches!(method, Method::Records | Method::Unmeasured(_));
        let start = has_events.then(|| (self.free(A).max(self.now), self.free(A)));
        self.stack().push(Frame { start, ..frame });
        let is_traced = matches!(method, Method::Records | Method::TracedEvents);
        let timestamp = if is_traced { stamp(self.now) } else { Timestamp::UNREAD };
        Begin { method, stream: has_events.then_some(A), timestamp, lead: 0 }
    }

    fn free(&self, stream: StreamId) -> u64 {
        self.free_at.get(&stream.number).copied().unwrap_or(0)
    }

    fn run(&mut self, stream: StreamId, micros: u64) -> Interval {
        let start = self.free(stream).max(self.now);
        self.free_at.insert(stream.number, start + micros * 1000);
        (stamp(start), stamp(self.free(stream)))
    }
}

fn stamp(tick: u64) -> Timestamp {
    Timestamp(tick + CLOCK_OFFSET)
}
