//! One life of a CUDA stream, and what can be queued on it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::context::{Context, LiveContext};
use super::driver::{Driver, STREAM_CAPTURE_IMPLICIT};
use super::gate::Gate;
use super::handles::{ContextHandle, StreamHandle};
use super::label::{StreamLabel, StreamName};
use super::marker::Marker;
use crate::clock::Tick;
use crate::report::Reason;
use crate::sync::lock;

/// The live streams that watching has met. Callbacks close them as they are destroyed.
static WATCHED: Mutex<FxHashMap<StreamKey, Arc<Stream>>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Tells live streams apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamKey {
    handle: StreamHandle,
    context: Option<ContextHandle>,
    thread: Option<u64>,
}

impl StreamKey {
    /// Only the default streams depend on the context, and only one of them on the thread.
    #[inline]
    pub(crate) fn new(handle: StreamHandle, context: Option<ContextHandle>, thread: u64) -> Self {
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
    /// `None` if it is not watched, when each thread has its own value for one stream.
    pub(crate) name: Option<StreamName>,
    gate: Gate,
    /// Found at first use, since a callback may not ask the driver.
    context: OnceLock<&'static Context>,
    /// How many things any thread has been seen to queue on it, and in the upper half how many were work.
    queued: AtomicU64,
}

/// A stream that is alive, and will be until this is dropped.
pub(crate) struct LiveStream<'a> {
    pub(crate) live: LiveContext<'a>,
    pub(super) handle: StreamHandle,
    name: Option<StreamName>,
}

/// What a graph capture means for a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capture {
    None,
    /// What is queued goes into the graph.
    Active,
    /// Nothing may be queued: the capture has failed, or this is the legacy stream beside one.
    Blocked,
}

impl Stream {
    fn new(key: StreamKey, name: Option<StreamName>) -> Arc<Self> {
        let (gate, context) = (Gate::default(), OnceLock::new());
        Arc::new(Self { key, name, gate, context, queued: AtomicU64::new(0) })
    }

    /// A stream whose destruction we will be told of. The host must be using it now.
    pub(crate) fn watched(key: StreamKey) -> Arc<Self> {
        static NUMBERED: AtomicU64 = AtomicU64::new(0);
        // Not the driver's id, which a callback cannot ask for and kernel records do not always match.
        let number = || NUMBERED.fetch_add(1, Ordering::Relaxed) + 1;
        let new = || Self::new(key, Some(StreamName::new(key.handle, number)));
        Arc::clone(lock(&WATCHED).entry(key).or_insert_with(new))
    }

    /// A stream whose destruction we will not be told of. It may be entered only while the host
    /// vouches for the handle.
    pub(crate) fn unwatched(key: StreamKey) -> Arc<Self> {
        Self::new(key, None)
    }

    /// Closes a stream that the host is about to destroy.
    pub(crate) fn close(handle: StreamHandle) {
        let stream = lock(&WATCHED).remove(&StreamKey::new(handle, None, 0));
        stream.inspect(|stream| stream.gate.close());
    }

    /// Closes the streams of a context that is about to go.
    pub(crate) fn close_in(context: ContextHandle) {
        Self::close_where(|stream| {
            let known = stream.context.get().map(|context| context.handle);
            stream.key.context.or(known) == Some(context)
        });
    }

    /// Closes the per-thread streams of a thread that is ending.
    pub(crate) fn close_of_thread(thread: u64) {
        Self::close_where(|stream| stream.key.thread == Some(thread));
    }

    fn close_where(matches: impl Fn(&Self) -> bool) {
        let closing: Vec<_> = lock(&WATCHED).extract_if(|_, stream| matches(stream)).collect();
        for (_, stream) in closing {
            stream.gate.close();
        }
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.gate.is_closed()
    }

    #[inline]
    pub(crate) fn is_legacy(&self) -> bool {
        self.key.handle == StreamHandle::LEGACY
    }

    #[inline]
    pub(crate) fn note_queued(&self, is_work: bool) {
        self.queued.fetch_add(u64::from(is_work) << 32 | 1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn queued(&self) -> u64 {
        self.queued.load(Ordering::Relaxed)
    }

    /// `queued` is an earlier value of [`queued`](Self::queued).
    pub(crate) fn has_work_since(&self, queued: u64) -> bool {
        self.queued().wrapping_sub(queued) >> 32 != 0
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
        let Some(pass) = self.gate.enter() else {
            let context_closed = self.context.get().is_some_and(|context| context.is_closed());
            return Err(if context_closed {
                Reason::ContextDestroyed
            } else {
                Reason::StreamDestroyed
            });
        };
        let context = if let Some(&context) = self.context.get() {
            context
        } else {
            let context = Context::of(driver, self.context_handle(driver)?)?;
            self.context.get_or_init(|| context)
        };
        // A watched stream's gate closes with its context.
        if self.name.is_none() && !context.exists() {
            return Err(Reason::ContextDestroyed);
        }
        let live = LiveContext { context, _pass: pass };
        Ok(LiveStream { live, handle: self.key.handle, name: self.name })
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
    pub(super) fn call<T>(
        &self,
        call: impl FnOnce(&Driver) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        let Context { driver, handle, .. } = *self.live.context;
        if self.handle.is_default() { driver.within(handle, || call(driver)) } else { call(driver) }
    }

    /// The stream must not be capturing.
    #[inline]
    pub(crate) fn label(&self) -> Result<StreamLabel, Reason> {
        let name = if let Some(name) = self.name {
            name
        } else {
            let id = self.call(|driver| {
                // SAFETY: the stream is alive, and the pointer is to a local.
                driver.get(|id| unsafe { (driver.call.stream_get_id)(self.handle, id) })
            })?;
            StreamName::new(self.handle, || id)
        };
        Ok(StreamLabel { device: self.live.context.device, name })
    }

    #[inline]
    pub(crate) fn capture(&self) -> Result<Capture, Reason> {
        self.call(|driver| {
            let mut state = 0;
            // SAFETY: the stream is alive, and the pointer is to a local.
            let status = unsafe { (driver.call.stream_is_capturing)(self.handle, &raw mut state) };
            match (status, state) {
                (STREAM_CAPTURE_IMPLICIT, _) | (0, 2..) => Ok(Capture::Blocked),
                (0, 1) => Ok(Capture::Active),
                _ => driver.check(status).map(|()| Capture::None),
            }
        })
    }

    /// Queues a marker. The stream must not be capturing.
    #[inline]
    pub(crate) fn mark(&self, now: Tick) -> Result<Arc<Marker>, Reason> {
        self.call(|driver| {
            // SAFETY: the stream is alive, and the event is from its context.
            self.live.marker(now, |event| unsafe { (driver.call.event_record)(event, self.handle) })
        })
    }
}

impl LiveContext<'_> {
    /// Whether a kernel has faulted, after which nothing in the context completes.
    pub(crate) fn has_faulted(self) -> bool {
        // Of the calls that return the fault, this one cannot disturb a capture.
        LiveStream { live: self, handle: StreamHandle::LEGACY, name: None }.capture()
            == Err(Reason::DriverError)
    }
}
