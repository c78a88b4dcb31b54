//! Pairs of markers that wait for the GPU to reach them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::context::{Context, LiveContext};
use super::{Marker, StreamId, StreamLabel};
use crate::clock::Tick;
use crate::report::{Nanos, Reason};

/// How many are read after one query, and between two checks that the context is alive.
const BATCH: usize = 64;
/// Elapsed times are `f32` milliseconds, so the marker that they count from has to be recent.
const ORIGIN_LIFE_NANOS: i64 = 100_000_000;

/// The two ends of a call on one stream.
pub(crate) struct MarkerPair {
    pub(crate) stream: StreamId,
    /// The thread that recorded them.
    pub(crate) thread: u32,
    pub(crate) start: Arc<Marker>,
    pub(crate) end: Arc<Marker>,
}

pub(crate) struct EventReading {
    pub(crate) stream: StreamLabel,
    pub(crate) elapsed: Nanos,
    pub(crate) positions: Option<Positions>,
}

/// Where a pair lies on its context's clock, for the timeline.
pub(crate) struct Positions {
    pub(crate) context: u64,
    /// Each end, with the latest host time at which the GPU had not reached it.
    pub(crate) ends: [(i64, Tick); 2],
}

/// Holds each pair with a key of the caller's.
pub(crate) struct EventReader<K> {
    contexts: Vec<ContextQueue<K>>,
    pub(crate) finds_positions: bool,
}

struct ContextQueue<K> {
    context: &'static Context,
    /// The GPU reaches one thread's markers on one stream in order.
    streams: FxHashMap<(StreamId, u32), VecDeque<(K, MarkerPair)>>,
    last_used: Instant,
    /// The marker that positions count from, and its own position.
    origin: Option<(Arc<Marker>, i64)>,
}

impl<K> EventReader<K> {
    pub(crate) fn new() -> Self {
        Self { contexts: Vec::new(), finds_positions: false }
    }

    pub(crate) fn add(&mut self, pairs: impl IntoIterator<Item = (K, MarkerPair)>) {
        let now = Instant::now();
        for (key, pair) in pairs {
            let context = pair.end.context;
            let place = self.place_of(context).unwrap_or_else(|| {
                let streams = FxHashMap::default();
                self.contexts.push(ContextQueue { context, streams, last_used: now, origin: None });
                self.contexts.len() - 1
            });
            self.contexts[place].last_used = now;
            let pairs = self.contexts[place].streams.entry((pair.stream, pair.thread)).or_default();
            pairs.push_back((key, pair));
        }
    }

    fn place_of(&self, context: &Context) -> Option<usize> {
        self.contexts.iter().position(|queue| std::ptr::eq(queue.context, context))
    }

    /// Whether the context has nothing to read, and has had nothing new for so long.
    pub(crate) fn is_idle(&self, context: &Context, at_least: Duration) -> bool {
        let queue = self.place_of(context).map(|place| &self.contexts[place]);
        queue.is_none_or(|queue| queue.streams.is_empty() && queue.last_used.elapsed() >= at_least)
    }

    /// How many pairs wait in the contexts that `picks` picks.
    pub(crate) fn count(&self, picks: impl Fn(&Context) -> bool) -> usize {
        let picked = self.contexts.iter().filter(|queue| picks(queue.context));
        picked.flat_map(|queue| queue.streams.values()).map(VecDeque::len).sum()
    }

    /// Takes the pairs that the GPU has finished, and never waits for it. Needs relaxed capture mode.
    ///
    /// `may_read` is also told for how long the context has had nothing new.
    pub(crate) fn read(
        &mut self,
        may_read: impl Fn(&Context, Duration) -> bool,
        mut take: impl FnMut(K, Result<EventReading, Reason>),
    ) {
        for queue in &mut self.contexts {
            if !queue.streams.is_empty() && may_read(queue.context, queue.last_used.elapsed()) {
                queue.read(self.finds_positions, &mut take);
            }
        }
        self.contexts.retain(|queue| !(queue.streams.is_empty() && queue.context.is_closed()));
    }
}

impl<K> ContextQueue<K> {
    fn read(
        &mut self,
        finds_positions: bool,
        take: &mut impl FnMut(K, Result<EventReading, Reason>),
    ) {
        for pairs in self.streams.values_mut() {
            let mut finished = BATCH;
            while finished == BATCH {
                let live = self.context.enter();
                finished = count_finished(pairs, live.as_ref());
                for (key, pair) in pairs.drain(..finished) {
                    let origin = finds_positions.then_some(&mut self.origin);
                    let live = live.as_ref().ok_or(Reason::ContextDestroyed);
                    take(key, live.and_then(|live| pair.read(live, origin)));
                }
            }
        }
        self.streams.retain(|_, pairs| !pairs.is_empty());
    }
}

/// How many of the next batch there is no more point in waiting for. A query is slow, so there are few.
fn count_finished<K>(pairs: &VecDeque<(K, MarkerPair)>, live: Option<&LiveContext>) -> usize {
    let is_over =
        |place: usize| live.is_none_or(|live| live.has_reached(&pairs[place].1.end) != Ok(false));
    let (mut low, mut high) = (0, pairs.len().min(BATCH));
    let mut place = high.saturating_sub(1);
    while low < high {
        if is_over(place) {
            low = place + 1;
        } else {
            high = place;
        }
        place = low.midpoint(high);
    }
    low
}

impl MarkerPair {
    fn read(
        &self,
        live: &LiveContext,
        origin: Option<&mut Option<(Arc<Marker>, i64)>>,
    ) -> Result<EventReading, Reason> {
        let nanos = live.elapsed(&self.start, &self.end)?.ok_or(Reason::DriverError)?;
        let positions = origin.and_then(|origin| position(live, &self.end, origin)).map(|end| {
            let start = *self.start.position.get_or_init(|| end - nanos);
            let ends = [(start, &self.start), (end, &self.end)];
            let ends = ends.map(|(position, marker)| (position, marker.reached_after.get()));
            Positions { context: live.context.id, ends }
        });
        Ok(EventReading {
            stream: StreamLabel { device: live.context.device, id: self.stream },
            elapsed: Nanos(u64::try_from(nanos).map_err(|_| Reason::DriverError)?),
            positions,
        })
    }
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
