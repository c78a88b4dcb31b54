//! Shares a marker between neighbouring and nested calls when a new one would read the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::clock::Tick;
use crate::cuda::{LiveStream, Marker, Stream, cupti};
use crate::report::{Nanos, Reason};

/// Recording takes about a microsecond of this, and an idle GPU takes longer than the rest to reach
/// the marker. So what a call may gain or lose by it is less than a marker of its own would add.
const FRESH: Nanos = Nanos(3_000);

/// The legacy stream and the blocking streams wait for each other, which their own counts miss.
/// This changes whenever that may have put something after a marker.
static COUPLING: AtomicU64 = AtomicU64::new(0);
/// Whether a marker on a legacy stream has nothing after it yet. While none has, threads that
/// launch on streams of their own write to no shared memory.
static LEGACY_MARKER_IS_LAST: AtomicBool = AtomicBool::new(false);

/// Notes that something was queued on `stream`, or with `None` on any stream.
#[inline]
pub(super) fn note_queued(stream: Option<&Stream>, is_work: bool) {
    stream.inspect(|stream| stream.note_queued(is_work));
    let follows_legacy_marker =
        LEGACY_MARKER_IS_LAST.load(Relaxed) && LEGACY_MARKER_IS_LAST.swap(false, Relaxed);
    if follows_legacy_marker || stream.is_none_or(Stream::is_legacy) {
        COUPLING.fetch_add(1, Relaxed);
    }
}

/// Calls that have to read finished markers themselves do so this often, by count or by time.
const READ_AFTER: (u32, Nanos) = (64, Nanos(1_000_000));

/// A thread's markers.
#[derive(Default)]
pub(super) struct Markers {
    last: Option<Last>,
    unread_calls: u32,
    read_at: Tick,
}

struct Last {
    marker: Arc<Marker>,
    stream: Arc<Stream>,
    /// The stream's count and [`COUPLING`] when it was recorded.
    counts: (u64, u64),
}

impl Markers {
    pub(super) fn is_reading_due(&mut self, now: Tick) -> bool {
        self.unread_calls += 1;
        let is_due = self.unread_calls >= READ_AFTER.0 || now.since(self.read_at) >= READ_AFTER.1;
        if is_due {
            (self.unread_calls, self.read_at) = (0, now);
        }
        is_due
    }

    /// A marker for the present end of `stream`, which must not be capturing.
    #[inline]
    pub(super) fn mark(
        &mut self,
        stream: &Arc<Stream>,
        live: &LiveStream,
        now: Tick,
    ) -> Result<Arc<Marker>, Reason> {
        if cupti::watching().is_none() {
            return live.mark(now);
        }
        let mut counts = (stream.queued(), COUPLING.load(Relaxed));
        if let Some(last) = &self.last
            && Arc::ptr_eq(&last.stream, stream)
            && last.counts == counts
            && is_still_now(&last.marker, live, now)
        {
            return Ok(Arc::clone(&last.marker));
        }
        if stream.is_legacy() {
            // The marker itself makes the blocking streams wait for each other.
            counts.1 = COUPLING.fetch_add(1, Relaxed) + 1;
            LEGACY_MARKER_IS_LAST.store(true, Relaxed);
        }
        let marker = live.mark(now)?;
        match &mut self.last {
            Some(last) if Arc::ptr_eq(&last.stream, stream) => {
                (last.marker, last.counts) = (Arc::clone(&marker), counts);
            }
            last => {
                *last =
                    Some(Last { marker: Arc::clone(&marker), stream: Arc::clone(stream), counts });
            }
        }
        Ok(marker)
    }
}

/// If not, the GPU has been idle since the marker, and that gap belongs to one side of it only.
#[inline]
fn is_still_now(marker: &Marker, stream: &LiveStream, now: Tick) -> bool {
    if now.since(marker.reached_after.get()) < FRESH {
        return true;
    }
    let is_ahead = stream.live.is_ahead(marker);
    if is_ahead {
        marker.reached_after.set(now);
    }
    is_ahead
}
