//! The live streams that watching has met, and on which of them an event would do harm.
//!
//! Callbacks keep this up to date, so nothing here calls CUDA.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::stream::hazard;
use super::{ContextHandle, Stream, StreamHandle, StreamId, StreamKey, StreamKind};
use crate::sync::lock;

const DEFAULT_QUEUES: usize = 8;

#[derive(Default)]
pub(crate) struct Streams {
    known: Mutex<Known>,
    /// The length of [`Known::capturing`].
    captures: AtomicUsize,
    /// How many things were queued that streams other than their own may have to wait for.
    barriers: AtomicU64,
    are_many: AtomicBool,
}

#[derive(Default)]
struct Known {
    live: FxHashMap<StreamKey, Arc<Stream>>,
    /// Those seen to be created, and whether each is non-blocking.
    created: FxHashMap<StreamHandle, bool>,
    /// The stream that each open capture began on.
    capturing: Vec<StreamId>,
    releases: usize,
    /// Whether launches may go unwatched, so that any blocking stream may have work.
    has_unseen_work: bool,
    /// Those that have ended since [`Streams::take_closed`].
    closed: Vec<StreamId>,
    last_number: u32,
}

impl Streams {
    /// The host must be using the stream now.
    pub(crate) fn get(&self, key: StreamKey, context: Option<ContextHandle>) -> Arc<Stream> {
        let known = &mut *lock(&self.known);
        Arc::clone(known.live.entry(key).or_insert_with(|| {
            known.last_number = known.last_number.wrapping_add(1).max(1);
            let kind = StreamKind::of(key.handle, known.created.get(&key.handle) == Some(&true));
            let stream = Stream::new(key, StreamId { number: known.last_number, kind }, context);
            let capture = if known.capturing.is_empty() { 0 } else { hazard::CAPTURE };
            let release = if known.releases == 0 { 0 } else { hazard::RELEASE };
            stream.hazards.store(capture | release, SeqCst);
            stream
        }))
    }

    pub(crate) fn with_ids(&self, ids: &[StreamId]) -> Vec<Arc<Stream>> {
        lock(&self.known).live.values().filter(|stream| ids.contains(&stream.id)).cloned().collect()
    }

    pub(crate) fn note_created(&self, handle: StreamHandle, is_non_blocking: bool) {
        // It may have the address of one that went with its context.
        self.close(handle);
        let mut known = lock(&self.known);
        known.created.insert(handle, is_non_blocking);
        self.are_many.store(known.created.len() > gpu_queues(), Relaxed);
        if known.has_unseen_work && !is_non_blocking {
            known.review_legacy_streams();
        }
    }

    pub(crate) fn expect_unseen_work(&self) {
        let mut known = lock(&self.known);
        known.has_unseen_work = true;
        known.review_legacy_streams();
    }

    /// Whether the host has made more streams than the GPU has queues, if only to leave them idle.
    #[inline]
    pub(crate) fn are_many(&self) -> bool {
        self.are_many.load(Relaxed)
    }

    #[inline]
    pub(crate) fn note_work(&self, stream: &Stream) {
        if !stream.has_worked.load(Relaxed) {
            stream.has_worked.store(true, Relaxed);
            lock(&self.known).review(stream.seen_in);
        }
    }

    #[inline]
    pub(crate) fn note_barrier(&self) {
        self.barriers.fetch_add(1, Relaxed);
    }

    /// A number that changes whenever something may have been put on `stream`.
    #[inline]
    pub(crate) fn position(&self, stream: &Stream) -> u64 {
        stream.queued() + self.barriers.load(Relaxed)
    }

    #[inline]
    pub(crate) fn are_capturing(&self) -> bool {
        self.captures.load(Relaxed) > 0
    }

    /// Returns when no thread of ours can touch `stream` or a legacy stream until the captures end.
    pub(crate) fn begin_capture(&self, stream: &Stream) {
        let mut known = lock(&self.known);
        known.capturing.push(stream.id);
        self.captures.store(known.capturing.len(), Relaxed);
        let is_involved =
            |other: &Stream| other.id == stream.id || other.id.kind == StreamKind::Legacy;
        bar(known, hazard::CAPTURE, is_involved);
    }

    /// For a stream that is about to wait for an event, which may draw it into a capture.
    pub(crate) fn may_join_capture(&self, stream: &Stream) {
        let known = lock(&self.known);
        if !known.capturing.is_empty() {
            stream.hazards.fetch_or(hazard::CAPTURE, SeqCst);
            drop(known);
            stream.gate.drain();
        }
    }

    pub(crate) fn end_capture(&self, origin: StreamId) {
        let mut known = lock(&self.known);
        let Some(place) = known.capturing.iter().position(|&id| id == origin) else { return };
        known.capturing.swap_remove(place);
        self.captures.store(known.capturing.len(), Relaxed);
        if known.capturing.is_empty() {
            known.lift(hazard::CAPTURE);
        }
    }

    /// Returns when no thread of ours can touch a stream until [`end_release`](Self::end_release).
    ///
    /// A last release tears its context down under the driver's locks, too late to wait for anybody.
    pub(crate) fn begin_release(&self) {
        let mut known = lock(&self.known);
        known.releases += 1;
        bar(known, hazard::RELEASE, |_| true);
    }

    pub(crate) fn end_release(&self) {
        let mut known = lock(&self.known);
        known.releases = known.releases.saturating_sub(1);
        if known.releases == 0 {
            known.lift(hazard::RELEASE);
        }
    }

    /// Closes a stream that the host is about to destroy.
    pub(crate) fn close(&self, handle: StreamHandle) {
        lock(&self.known).created.remove(&handle);
        self.close_where(|stream| !handle.is_default() && stream.key.handle == handle);
    }

    /// Closes the streams of a context that is about to go.
    pub(crate) fn close_in(&self, context: ContextHandle) {
        self.close_where(|stream| stream.known_context() == Some(context));
    }

    /// Closes the per-thread streams of a thread that is ending.
    pub(crate) fn close_of_thread(&self, thread: u32) {
        self.close_where(|stream| stream.key.thread == Some(thread));
    }

    pub(crate) fn close_where(&self, matches: impl Fn(&Stream) -> bool) {
        let closing: Vec<_> = lock(&self.known).live.extract_if(|_, one| matches(one)).collect();
        for (_, stream) in closing {
            stream.gate.close();
            self.end_capture(stream.id);
            let mut known = lock(&self.known);
            if stream.has_worked.load(Relaxed) {
                known.closed.push(stream.id);
                known.review(stream.seen_in);
            }
        }
    }

    pub(crate) fn take_closed(&self) -> Vec<StreamId> {
        std::mem::take(&mut lock(&self.known).closed)
    }
}

/// Sets `hazard` on some streams, and waits without the lock for those who are using them.
fn bar(known: std::sync::MutexGuard<Known>, hazard: u8, applies: impl Fn(&Stream) -> bool) {
    let barred: Vec<_> = known.live.values().filter(|stream| applies(stream)).cloned().collect();
    for stream in &barred {
        stream.hazards.fetch_or(hazard, SeqCst);
    }
    drop(known);
    for stream in barred {
        stream.gate.drain();
    }
}

impl Known {
    fn lift(&self, hazard: u8) {
        for stream in self.live.values() {
            stream.hazards.fetch_and(!hazard, SeqCst);
        }
    }

    fn review_legacy_streams(&self) {
        let legacy = self.live.values().filter(|stream| stream.id.kind == StreamKind::Legacy);
        legacy.for_each(|stream| self.review(stream.seen_in));
    }

    /// Works out the hazards that come from which streams a context uses.
    fn review(&self, context: Option<ContextHandle>) {
        let streams = self.live.values().filter(|stream| stream.seen_in == context);
        let working = streams.clone().filter(|stream| stream.has_worked.load(Relaxed));
        let is_crowded = working.clone().count() > gpu_queues();
        let has_blocking = working.clone().any(|stream| stream.id.kind.is_blocking())
            || (self.has_unseen_work
                && self.created.values().any(|is_non_blocking| !is_non_blocking));
        for stream in streams {
            if is_crowded {
                stream.hazards.fetch_or(hazard::CROWDED, Relaxed);
            } else {
                stream.hazards.fetch_and(!hazard::CROWDED, Relaxed);
            }
            // It stays, as a destroyed stream's work runs on.
            if has_blocking && stream.id.kind == StreamKind::Legacy {
                stream.hazards.fetch_or(hazard::BARRIER, Relaxed);
            }
        }
    }
}

fn gpu_queues() -> usize {
    static QUEUES: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("CUDA_DEVICE_MAX_CONNECTIONS").ok()?.parse().ok());
    QUEUES.unwrap_or(DEFAULT_QUEUES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn handle(address: usize) -> StreamHandle {
        StreamHandle::new(std::ptr::without_provenance_mut(address), StreamHandle::LEGACY)
    }

    fn working(streams: &Streams, address: usize, is_non_blocking: bool) -> Arc<Stream> {
        let context = ContextHandle::new(std::ptr::without_provenance_mut(0x100));
        streams.note_created(handle(address), is_non_blocking);
        let stream = streams.get(StreamKey::new(handle(address), context, 1), context);
        streams.note_work(&stream);
        stream
    }

    #[test]
    fn the_legacy_stream_takes_events_until_a_blocking_one_works() {
        let streams = Streams::default();
        let legacy = working(&streams, 0, false);
        working(&streams, 0x10, true);
        assert!(legacy.suits_events(true));
        let blocking = working(&streams, 0x20, false);
        assert!(!legacy.suits_events(true) && blocking.suits_events(true));
    }

    #[test]
    fn more_streams_than_queues_take_no_events() {
        let streams = Streams::default();
        let all: Vec<_> = (1..=gpu_queues()).map(|n| working(&streams, 16 * n, true)).collect();
        assert!(all[0].suits_events(true));
        working(&streams, 0x1000, true);
        assert!(!all[0].suits_events(true));
        streams.close(handle(0x1000));
        assert!(all[0].suits_events(true));
    }

    #[test]
    fn a_capture_bars_its_streams_until_it_ends_or_its_stream_does() {
        let streams = Streams::default();
        let [legacy, origin, fork, other] = [0, 16, 32, 48].map(|at| working(&streams, at, true));
        streams.begin_capture(&origin);
        streams.may_join_capture(&fork);
        let suit = || [&legacy, &fork, &other].map(|stream| stream.suits_events(true));
        assert_eq!((origin.suits_events(true), suit()), (false, [false, false, true]));
        streams.close(handle(16));
        assert_eq!((streams.are_capturing(), suit()), (false, [true; 3]));
    }

    #[test]
    fn a_stream_that_was_only_seen_closes_with_its_context() {
        let streams = Streams::default();
        let stream = working(&streams, 16, true);
        streams.close_in(stream.seen_in.unwrap());
        assert!(stream.is_closed());
        assert_eq!(streams.take_closed(), [stream.id]);
    }
}
