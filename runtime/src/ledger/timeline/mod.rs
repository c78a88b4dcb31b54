//! Records the timeline, and puts GPU times on the host's clock.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tally::Ticket;
use crate::clock::Tick;
use crate::cuda::{Positions, StreamLabel};
use crate::limits;
use crate::log::ThreadId;
use crate::report::{CallSpan, GpuSpan, KernelSpan, Nanos, Timeline};

mod pairing;

use pairing::Pairing;

/// A call's place in the timeline.
#[derive(Clone, Copy)]
pub(super) struct SpanId(u32);

struct UnplacedSpan {
    call: SpanId,
    stream: usize,
    /// The id of the context on whose events' clock the interval is.
    context: u64,
    interval: (i64, i64),
}

pub(super) struct Recorder {
    origin: Tick,
    threads: Numbered<(ThreadId, Arc<str>)>,
    streams: Numbered<StreamLabel>,
    kernel_names: Numbered<Arc<str>>,
    calls: Vec<CallSpan>,
    /// Placed only when the report is made, with the pairings from both before and after them.
    gpu: Vec<UnplacedSpan>,
    pairings: FxHashMap<u64, Pairing>,
    kernels: Vec<KernelSpan>,
    left_out: u64,
}

impl Recorder {
    pub(super) fn new(origin: Tick) -> Self {
        Self {
            origin,
            threads: Numbered::new(),
            streams: Numbered::new(),
            kernel_names: Numbered::new(),
            calls: Vec::new(),
            gpu: Vec::new(),
            pairings: FxHashMap::default(),
            kernels: Vec::new(),
            left_out: 0,
        }
    }

    /// A time on the timeline's clock.
    fn position_of(&self, time: Tick) -> i64 {
        time.since(self.origin).0.cast_signed()
    }

    fn make_room(&mut self) -> bool {
        let has_room = self.calls.len() + self.kernels.len() < limits::TIMELINE_SPANS;
        self.left_out += u64::from(!has_room);
        has_room
    }

    /// A replay has no thread.
    pub(super) fn add_call(
        &mut self,
        ticket: Ticket,
        thread: Option<(ThreadId, Arc<str>)>,
        (start, end): (Tick, Tick),
    ) -> Option<SpanId> {
        self.make_room().then(|| {
            self.calls.push(CallSpan {
                node: ticket.node.index,
                warmup: ticket.phase.is_warmup(),
                thread: thread.map(|thread| self.threads.number(thread)),
                start_ns: start.since(self.origin),
                end_ns: end.since(self.origin),
                gpu: Vec::new(),
            });
            SpanId(self.calls.len() as u32 - 1)
        })
    }

    pub(super) fn add_events(&mut self, call: SpanId, stream: StreamLabel, positions: &Positions) {
        let Positions { context, ends } = *positions;
        // The GPU reached each marker no earlier than the host time beside it.
        for (position, host) in ends {
            let host = self.position_of(host);
            self.pairings.entry(context).or_default().add(position, host);
        }
        let stream = self.streams.number(stream);
        self.gpu.push(UnplacedSpan { call, stream, context, interval: (ends[0].0, ends[1].0) });
    }

    pub(super) fn add_span(&mut self, call: SpanId, stream: StreamLabel, interval: (Tick, Tick)) {
        let span = self.span(stream, interval);
        self.calls[call.0 as usize].gpu.push(span);
    }

    pub(super) fn add_kernel(
        &mut self,
        name: Arc<str>,
        stream: StreamLabel,
        interval: (Tick, Tick),
    ) {
        if self.make_room() {
            let span = self.span(stream, interval);
            self.kernels.push(KernelSpan { name: self.kernel_names.number(name), span });
        }
    }

    fn span(&mut self, stream: StreamLabel, (start, end): (Tick, Tick)) -> GpuSpan {
        gpu_span(self.streams.number(stream), (self.position_of(start), self.position_of(end)))
    }

    /// Calls name their nodes by id, and kernel names are still mangled.
    pub(super) fn build(&self) -> Timeline {
        let curves: FxHashMap<_, _> =
            self.pairings.iter().map(|(clock, pairing)| (clock, pairing.curve())).collect();
        let mut calls = self.calls.clone();
        for &UnplacedSpan { call, stream, context, interval: (start, end) } in &self.gpu {
            let on_host =
                |position| curves.get(&context).map_or(position, |curve| curve.on_host(position));
            calls[call.0 as usize].gpu.push(gpu_span(stream, (on_host(start), on_host(end))));
        }
        Timeline {
            threads: self.threads.in_order.iter().map(|(_, name)| name.to_string()).collect(),
            streams: self.streams.in_order.iter().map(|&label| label.into()).collect(),
            kernel_names: self.kernel_names.in_order.iter().map(ToString::to_string).collect(),
            calls,
            kernels: self.kernels.clone(),
            left_out: self.left_out,
        }
    }
}

fn gpu_span(stream: usize, (start, end): (i64, i64)) -> GpuSpan {
    let [start_ns, end_ns] = [start, end.max(start)].map(|time| Nanos(time.max(0).cast_unsigned()));
    GpuSpan { stream, start_ns, end_ns }
}

/// Numbers values in the order in which they first come.
struct Numbered<T> {
    numbers: FxHashMap<T, usize>,
    in_order: Vec<T>,
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn new() -> Self {
        Self { numbers: FxHashMap::default(), in_order: Vec::new() }
    }

    fn number(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.in_order.push(value.clone());
            self.in_order.len() - 1
        })
    }
}
