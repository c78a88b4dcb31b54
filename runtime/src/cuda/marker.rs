//! A recorded event, borrowed from its context's pool.

use std::sync::{Arc, OnceLock};

use super::context::{Context, LiveContext};
use super::driver::NOT_READY;
use super::handles::EventHandle;
use crate::clock::{SharedTick, Tick};
use crate::report::Reason;
use crate::sync::lock;

/// A point on a stream's timeline. Its event returns to the pool when the last call drops it.
pub(crate) struct Marker {
    context: &'static Context,
    event: EventHandle,
    /// The latest host time at which the GPU is known not to have reached it.
    pub(crate) reached_after: SharedTick,
    /// Where the timeline put it, so that calls that share it meet exactly.
    pub(crate) position: OnceLock<i64>,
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

    /// Marks the end of all work in the context. This invalidates any capture in it.
    pub(crate) fn mark_all_streams(&self, now: Tick) -> Option<Arc<Marker>> {
        let record = self.context.driver.newer.as_ref()?.ctx_record_event;
        // SAFETY: the context is alive and the event is its own.
        self.marker(now, |event| unsafe { record(self.context.handle, event) }).ok()
    }

    /// Nanoseconds from `start` to `end`, or `None` until the GPU has reached both.
    ///
    /// Unlike `cuEventQuery`, this is cheap and cannot invalidate another thread's capture.
    #[inline]
    pub(crate) fn elapsed(&self, start: &Marker, end: &Marker) -> Result<Option<i64>, Reason> {
        if !std::ptr::eq(start.context, self.context) || !std::ptr::eq(end.context, self.context) {
            return Err(Reason::ContextDestroyed);
        }
        let driver = self.context.driver;
        let mut millis = 0.0;
        // SAFETY: both events belong to this live context.
        match unsafe { (driver.call.event_elapsed)(&raw mut millis, start.event, end.event) } {
            NOT_READY => Ok(None),
            status => driver.check(status).map(|()| Some((f64::from(millis) * 1e6).round() as i64)),
        }
    }

    /// Whether the GPU still has work to do before it reaches `marker`.
    #[inline]
    pub(crate) fn is_ahead(&self, marker: &Marker) -> bool {
        self.elapsed(marker, marker) == Ok(None)
    }
}
