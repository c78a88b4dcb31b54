//! A recorded event, borrowed from its context's pool.

use std::sync::{Arc, OnceLock};

use super::context::{Context, LiveContext};
use super::handles::EventHandle;
use crate::clock::{SharedTick, Tick};
use crate::report::Reason;
use crate::sync::lock;

/// A point on a stream's timeline. Its event returns to the pool when the last call drops it.
pub(crate) struct Marker {
    pub(super) context: &'static Context,
    event: EventHandle,
    /// The latest host time at which the GPU is known not to have reached it.
    pub(crate) reached_after: SharedTick,
    /// Where the timeline put it, so that calls that share it meet exactly.
    pub(super) position: OnceLock<i64>,
}

impl Drop for Marker {
    fn drop(&mut self) {
        if !self.context.gate.is_closed() {
            lock(&self.context.spare_events).push(self.event);
        }
    }
}

impl LiveContext<'_> {
    /// Takes an event from the pool and has `record` queue it.
    #[inline]
    pub(super) fn marker(
        &self,
        now: Tick,
        record: impl FnOnce(EventHandle) -> u32,
    ) -> Result<Arc<Marker>, Reason> {
        let context = self.context;
        let driver = context.driver;
        let spare = lock(&context.spare_events).pop();
        let event = match spare {
            Some(event) => event,
            None => driver.within(context.handle, || {
                // SAFETY: the pointer is to a local. No flags means that timing is on.
                driver.get(|event| unsafe { (driver.call.event_create)(event, 0) })
            })?,
        };
        // Allocating first keeps that time out of the span that this marker starts.
        let marker = Arc::new(Marker {
            context,
            event,
            reached_after: SharedTick::new(now),
            position: OnceLock::new(),
        });
        driver.check(record(event)).map(|()| marker)
    }

    /// Whether the GPU has reached `marker`. Outside relaxed mode this can invalidate a capture.
    pub(super) fn has_reached(&self, marker: &Marker) -> Result<bool, Reason> {
        let driver = self.context.driver;
        let event = self.event_of(marker)?;
        // SAFETY: the event belongs to this live context.
        driver.is_ready(unsafe { (driver.call.event_query)(event) })
    }

    /// Nanoseconds from `start` to `end`, or `None` until the GPU has reached both.
    #[inline]
    pub(super) fn elapsed(&self, start: &Marker, end: &Marker) -> Result<Option<i64>, Reason> {
        let (start, end) = (self.event_of(start)?, self.event_of(end)?);
        let driver = self.context.driver;
        let mut millis = 0.0;
        // SAFETY: both events belong to this live context.
        let status = unsafe { (driver.call.event_elapsed)(&raw mut millis, start, end) };
        Ok(driver.is_ready(status)?.then(|| (f64::from(millis) * 1e6).round() as i64))
    }

    /// Whether the GPU has yet to reach `marker`. This is cheaper than a query, and harms no capture.
    /// compute-sanitizer would call the answer an error, but under it launches are not watched.
    #[inline]
    pub(crate) fn is_ahead(&self, marker: &Marker) -> bool {
        self.elapsed(marker, marker) == Ok(None)
    }

    #[inline]
    fn event_of(&self, marker: &Marker) -> Result<EventHandle, Reason> {
        let is_ours = std::ptr::eq(marker.context, self.context);
        is_ours.then_some(marker.event).ok_or(Reason::ContextDestroyed)
    }
}
