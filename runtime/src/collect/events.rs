//! Calls that wait for the GPU to reach their markers.

use std::collections::VecDeque;
use std::sync::Arc;

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Claim, EVENT_BACKLOG, Mail};
use crate::cuda::{Context, LiveContext, Marker, StreamLabel};

use crate::registry::{GpuClock, Registry, Sample, Source, registry};
use crate::report::{Nanos, Reason};

/// How many are read between two checks that the context is alive, and filed under one lock.
const BATCH: usize = 64;
/// Elapsed times are `f32` milliseconds, so the marker that they count from has to be recent.
const ORIGIN_LIFE_NANOS: i64 = 100_000_000;

/// A call between two markers on one stream.
pub(crate) struct EventSpan {
    pub(crate) claim: Claim,
    pub(crate) markers: MarkerPair,
}

pub(crate) struct MarkerPair {
    pub(crate) context: &'static Context,
    pub(crate) stream: StreamLabel,
    pub(crate) start: Arc<Marker>,
    pub(crate) end: Arc<Marker>,
}

impl Mail {
    #[inline]
    pub(crate) fn post_span(&mut self, span: EventSpan) {
        EVENT_BACKLOG.add_one();
        self.event_spans.push(span);
    }
}

#[derive(Default)]
pub(super) struct EventQueues(Vec<ContextQueue>);

struct ContextQueue {
    context: &'static Context,
    /// A stream finishes its spans in order, so only the first of each has to be asked about.
    streams: FxHashMap<StreamLabel, VecDeque<EventSpan>>,
    last_used: Instant,
    /// The marker that the timeline's positions count from, and its own position.
    origin: Option<(Arc<Marker>, i64)>,
}

struct Reading {
    span: EventSpan,
    nanos: Result<i64, Reason>,
    positions: Option<(i64, i64)>,
}

impl EventQueues {
    pub(super) fn add(&mut self, spans: &mut Vec<EventSpan>) {
        let now = Instant::now();
        for span in spans.drain(..) {
            let context = span.markers.context;
            let place = self.place_of(context).unwrap_or_else(|| {
                let streams = FxHashMap::default();
                self.0.push(ContextQueue { context, streams, last_used: now, origin: None });
                self.0.len() - 1
            });
            self.0[place].last_used = now;
            self.0[place].streams.entry(span.markers.stream).or_default().push_back(span);
        }
    }

    fn place_of(&self, context: &Context) -> Option<usize> {
        self.0.iter().position(|queue| std::ptr::eq(queue.context, context))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|queue| queue.streams.is_empty())
    }

    pub(super) fn has_samples(&self, context: &Context) -> bool {
        self.place_of(context).is_some_and(|place| !self.0[place].streams.is_empty())
    }

    pub(super) fn is_idle(&self, context: &Context, at_least: Duration) -> bool {
        let queue = self.place_of(context).map(|place| &self.0[place]);
        queue.is_none_or(|queue| queue.streams.is_empty() && queue.last_used.elapsed() >= at_least)
    }

    /// `may_read` is also told for how long the context has had no timed call.
    pub(super) fn read(&mut self, may_read: impl Fn(&Context, Duration) -> bool) -> bool {
        let mut progressed = false;
        for queue in &mut self.0 {
            if !queue.streams.is_empty() && may_read(queue.context, queue.last_used.elapsed()) {
                progressed |= queue.read();
            }
        }
        self.0.retain(|queue| !(queue.streams.is_empty() && queue.context.is_closed()));
        progressed
    }
}

impl ContextQueue {
    fn read(&mut self) -> bool {
        let mut progressed = false;
        let mut readings = Vec::with_capacity(BATCH);
        for spans in self.streams.values_mut() {
            let mut batch_was_full = true;
            while batch_was_full {
                let live = self.context.enter();
                while readings.len() < BATCH
                    && let Some(reading) = read_first(spans, live.as_ref(), &mut self.origin)
                {
                    readings.push(reading);
                }
                drop(live);
                batch_was_full = readings.len() == BATCH;
                progressed |= !readings.is_empty();
                EVENT_BACKLOG.remove(readings.len());
                let mut registry = registry();
                readings.drain(..).for_each(|reading| reading.file(&mut registry));
            }
        }
        self.streams.retain(|_, spans| !spans.is_empty());
        progressed
    }
}

/// Takes the first span, unless the GPU has yet to finish it.
fn read_first(
    spans: &mut VecDeque<EventSpan>,
    live: Option<&LiveContext>,
    origin: &mut Option<(Arc<Marker>, i64)>,
) -> Option<Reading> {
    let first = &spans.front()?.markers;
    let elapsed = live
        .ok_or(Reason::ContextDestroyed)
        .and_then(|live| live.elapsed(&first.start, &first.end));
    let nanos = elapsed.transpose()?;
    let span = spans.pop_front()?;
    let positions = match (span.claim.on_timeline, live, nanos) {
        (Some(_), Some(live), Ok(nanos)) => position(live, &span.markers.end, origin)
            .map(|end| (*span.markers.start.position.get_or_init(|| end - nanos), end)),
        _ => None,
    };
    Some(Reading { span, nanos, positions })
}

/// Where a finished marker lies on its context's clock.
fn position(
    live: &LiveContext,
    marker: &Arc<Marker>,
    origin: &mut Option<(Arc<Marker>, i64)>,
) -> Option<i64> {
    if let Some(&known) = marker.position.get() {
        return Some(known);
    }
    let (from, from_position) = origin.get_or_insert_with(|| (Arc::clone(marker), 0));
    let distance = live.elapsed(from, marker).ok()??;
    let position = *marker.position.get_or_init(|| *from_position + distance);
    if distance > ORIGIN_LIFE_NANOS {
        *origin = Some((Arc::clone(marker), position));
    }
    Some(position)
}

impl Reading {
    fn file(self, registry: &mut Registry) {
        let EventSpan { claim, markers } = self.span;
        let MarkerPair { context, stream, start, end } = markers;
        if let (Some(call), Some(positions)) = (claim.on_timeline, self.positions)
            && let Some(timeline) = registry.timeline_of(claim.ticket)
        {
            let clock = GpuClock::Events(context.id);
            timeline.pair(clock, positions.0, start.reached_after.get());
            timeline.pair(clock, positions.1, end.reached_after.get());
            timeline.add_gpu(call, stream, clock, positions);
        }
        if let Some(tally) = registry.tally(claim.ticket) {
            tally.add_stream(stream);
        }
        let gpu =
            self.nanos.and_then(|nanos| u64::try_from(nanos).map_err(|_| Reason::DriverError));
        claim.settle(registry, gpu.map(|gpu| Sample { gpu: Nanos(gpu), source: Source::Events }));
    }
}
