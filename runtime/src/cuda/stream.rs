//! One life of a CUDA stream, and what can be queued on it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::context::{Context, LiveContext};
use super::driver::{Driver, STREAM_CAPTURE_IMPLICIT};
use super::gate::Gate;
use super::handles::{ContextHandle, StreamHandle};
use super::label::{StreamId, StreamKind};
use super::marker::Marker;
use crate::clock::Tick;
use crate::report::Reason;

const BRIEF_RELEASE: Duration = Duration::from_millis(5);

/// Why an event on a stream would harm the host, as a set of bits.
pub(super) mod hazard {
    /// It may be in a capture, or is the legacy stream beside one.
    pub(in crate::cuda) const CAPTURE: u8 = 1;
    /// Its context's last reference may be on its way out.
    pub(in crate::cuda) const RELEASE: u8 = 2;
    /// It is the legacy stream, where an event is a barrier between the blocking streams.
    pub(in crate::cuda) const BARRIER: u8 = 4;
    /// An event between dependent launches keeps them from overlapping.
    pub(in crate::cuda) const DEPENDENT_LAUNCHES: u8 = 8;
    /// It shares one of the GPU's queues, where an event holds up the other streams.
    pub(in crate::cuda) const CROWDED: u8 = 16;
}

/// Tells live streams apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamKey {
    pub(super) handle: StreamHandle,
    context: Option<ContextHandle>,
    pub(super) thread: Option<u32>,
}

impl StreamKey {
    /// Only the default streams depend on the context, and only one of them on the thread.
    #[inline]
    pub(crate) fn new(handle: StreamHandle, context: Option<ContextHandle>, thread: u32) -> Self {
        Self {
            handle,
            context: context.filter(|_| handle.is_default()),
            thread: (handle == StreamHandle::PER_THREAD).then_some(thread),
        }
    }
}

/// A stream from its creation to its destruction.
pub(crate) struct Stream {
    pub(crate) key: StreamKey,
    /// Its number is zero if it is not watched, when each thread has its own value for one stream.
    pub(crate) id: StreamId,
    pub(super) gate: Gate,
    pub(super) hazards: AtomicU8,
    /// The context that was current when it was first seen.
    pub(super) seen_in: Option<ContextHandle>,
    pub(super) has_worked: AtomicBool,
    /// Found at first use, since a callback may not ask the driver.
    context: OnceLock<&'static Context>,
    /// How many things any thread has been seen to queue on it.
    queued: AtomicU64,
}

/// A stream that is alive and not in a capture, and will stay so until this is dropped.
pub(crate) struct LiveStream<'a> {
    pub(crate) live: LiveContext<'a>,
    stream: &'a Stream,
}

impl Stream {
    pub(super) fn new(key: StreamKey, id: StreamId, seen_in: Option<ContextHandle>) -> Arc<Self> {
        let (gate, hazards, has_worked, context, queued) = Default::default();
        Arc::new(Self { key, id, gate, hazards, seen_in, has_worked, context, queued })
    }

    /// A stream whose destruction we will not be told of. It may be entered only while the host
    /// vouches for the handle.
    pub(crate) fn unwatched(key: StreamKey) -> Arc<Self> {
        Self::new(key, StreamId { number: 0, kind: StreamKind::of(key.handle, false) }, None)
    }

    fn is_watched(&self) -> bool {
        self.id.number != 0
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.gate.is_closed()
    }

    /// Its context as far as is known without asking the driver.
    pub(super) fn known_context(&self) -> Option<ContextHandle> {
        self.context.get().map(|context| context.handle).or(self.seen_in)
    }

    /// Whether events here leave the host's work as it is.
    #[inline]
    pub(crate) fn suits_events(&self, is_host_bound: bool) -> bool {
        let harmless = if is_host_bound { hazard::DEPENDENT_LAUNCHES } else { 0 };
        self.hazards.load(Relaxed) & !harmless == 0 && !self.is_closed()
    }

    pub(crate) fn note_dependent_launch(&self) {
        self.hazards.fetch_or(hazard::DEPENDENT_LAUNCHES, Relaxed);
    }

    #[inline]
    pub(crate) fn note_queued(&self) {
        self.queued.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(crate) fn queued(&self) -> u64 {
        self.queued.load(Relaxed)
    }

    /// Whether the handle, which the host vouches for, is still in the context that it was in.
    pub(crate) fn is_in_same_context(&self, driver: &Driver) -> bool {
        let is_same = |context: &&Context| {
            context.exists() && self.context_handle(driver) == Ok(context.handle)
        };
        self.context.get().is_some_and(is_same)
    }

    #[inline]
    pub(crate) fn enter(&self, driver: &'static Driver) -> Result<LiveStream<'_>, Reason> {
        if self.hazards.load(Relaxed) & hazard::RELEASE != 0 {
            self.wait_out_release();
        }
        let Some(pass) = self.gate.enter() else {
            let context_closed = self.context.get().is_some_and(|context| context.is_closed());
            return Err(if context_closed {
                Reason::ContextDestroyed
            } else {
                Reason::StreamDestroyed
            });
        };
        // Whoever sets one of these waits at the gate afterwards.
        if self.hazards.load(SeqCst) & (hazard::CAPTURE | hazard::RELEASE) != 0 {
            return Err(Reason::Captured);
        }
        let context = if let Some(&context) = self.context.get() {
            context
        } else {
            let context = Context::of(driver, self.context_handle(driver)?)?;
            self.context.get_or_init(|| context)
        };
        // A watched stream's gate closes with its context.
        if !self.is_watched() && !context.exists() {
            return Err(Reason::ContextDestroyed);
        }
        let live = LiveStream { live: LiveContext { context, _pass: pass }, stream: self };
        live.check_not_capturing().map(|()| live)
    }

    /// Any but a context's last release is over at once, and should not cost a call its end marker.
    #[cold]
    fn wait_out_release(&self) {
        let began = Instant::now();
        while self.hazards.load(Relaxed) & hazard::RELEASE != 0 && began.elapsed() < BRIEF_RELEASE {
            std::thread::yield_now();
        }
    }

    fn context_handle(&self, driver: &Driver) -> Result<ContextHandle, Reason> {
        if let Some(context) = self.key.context {
            return Ok(context);
        }
        // SAFETY: both callers know the handle to be alive.
        let context = |context| unsafe { (driver.call.stream_get_ctx)(self.key.handle, context) };
        driver.get(context)?.ok_or(Reason::DriverError)
    }
}

impl LiveStream<'_> {
    /// The default streams are those of the current context, which other streams do not need.
    #[inline]
    fn call<T>(
        &self,
        call: impl FnOnce(&Driver, StreamHandle) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        let (Context { driver, handle, .. }, stream) = (self.live.context, self.stream.key.handle);
        if stream.is_default() {
            driver.within(*handle, || call(driver, stream))
        } else {
            call(driver, stream)
        }
    }

    /// For captures that watching has not seen begin. It also returns a kernel's fault.
    #[inline]
    fn check_not_capturing(&self) -> Result<(), Reason> {
        self.call(|driver, stream| {
            let mut state = 0;
            // SAFETY: the stream is alive, and the pointer is to a local.
            match (unsafe { (driver.call.stream_is_capturing)(stream, &raw mut state) }, state) {
                (STREAM_CAPTURE_IMPLICIT, _) | (0, 1..) => Err(Reason::Captured),
                (status, _) => driver.check(status),
            }
        })
    }

    #[inline]
    pub(crate) fn id(&self) -> Result<StreamId, Reason> {
        if self.stream.is_watched() {
            return Ok(self.stream.id);
        }
        let number: u64 = self.call(|driver, stream| {
            // SAFETY: the stream is alive, and the pointer is to a local.
            driver.get(|id| unsafe { (driver.call.stream_get_id)(stream, id) })
        })?;
        Ok(StreamId { number: number as u32, ..self.stream.id })
    }

    /// Queues a marker. A hazard that only costs speed does not stop a call from ending with one.
    #[inline]
    pub(crate) fn mark(&self, now: Tick) -> Result<Arc<Marker>, Reason> {
        if self.stream.hazards.load(Relaxed) & hazard::BARRIER != 0 {
            return Err(Reason::NoRecords);
        }
        self.call(|driver, stream| {
            // SAFETY: the stream is alive, and the event is from its context.
            self.live.marker(now, |event| unsafe { (driver.call.event_record)(event, stream) })
        })
    }

    /// Whether its work is known to be done. Needs relaxed capture mode, and for a per-thread stream
    /// its own thread.
    pub(crate) fn is_idle(&self) -> Result<bool, Reason> {
        // SAFETY: the stream is alive.
        self.call(|driver, stream| driver.is_ready(unsafe { (driver.call.stream_query)(stream) }))
    }
}
