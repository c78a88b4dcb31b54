//! Shares a marker between neighbouring and nested calls when a new one would read the same.

use std::sync::Arc;

use super::Shared;
use crate::clock::Tick;
use crate::cuda::{LiveStream, Marker, Stream, StreamId};
use crate::report::{Nanos, Reason};

/// Recording takes about a microsecond of this, and an idle GPU takes longer than the rest to reach
/// the marker. So what a call may gain or lose by it is less than a marker of its own would add.
const FRESH: Nanos = Nanos(3_000);

/// Calls that have to read finished markers themselves do so this often, by count or by time.
const READ_AFTER: (u32, Nanos) = (64, Nanos(1_000_000));

/// A thread's markers.
#[derive(Default)]
pub(super) struct Markers {
    /// With its stream, and that stream's position when it was recorded.
    last: Option<(Arc<Marker>, (StreamId, u64))>,
    unread_calls: u32,
    read_at: Tick,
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

    /// A marker for the present end of `stream`.
    #[inline]
    pub(super) fn mark(
        &mut self,
        shared: &Shared,
        (stream, live): (&Stream, &LiveStream),
        now: Tick,
    ) -> Result<Arc<Marker>, Reason> {
        // Sharing needs every launch to be noted.
        if shared.watching().is_none() || shared.attention.is_on_demand() {
            return live.mark(now);
        }
        let place = (stream.id, shared.streams.position(stream));
        if let Some((marker, last_place)) = &self.last
            && *last_place == place
            && is_still_now(marker, live, now)
        {
            return Ok(Arc::clone(marker));
        }
        let marker = live.mark(now)?;
        self.last = Some((Arc::clone(&marker), place));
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
