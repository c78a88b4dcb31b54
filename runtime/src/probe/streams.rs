//! The streams that a thread has used lately, so that looking one up takes no lock.

use std::sync::Arc;

use crate::cuda::{self, ContextHandle, Driver, Stream, StreamHandle, StreamKey};
use crate::report::Reason;
use crate::stream::StreamAddress;

const REMEMBERED: usize = 16;

pub(super) struct Streams {
    thread: u32,
    recent: Vec<Arc<Stream>>,
    /// How often the thread has queued work that runs.
    launches: u64,
    /// The stream of every launch from the number `run_start` on.
    last: Option<Arc<Stream>>,
    run_start: u64,
    /// The context that was current at its last watched driver call.
    context: Option<ContextHandle>,
}

/// Where the launches of one call went.
pub(super) enum Used<'a> {
    None,
    One(&'a Arc<Stream>),
    Several,
}

impl Streams {
    pub(super) fn new(thread: u32) -> Self {
        Self { thread, recent: Vec::new(), launches: 0, last: None, run_start: 0, context: None }
    }

    /// The stream that the host is using. Calls no CUDA function.
    #[inline]
    pub(super) fn watched(
        &mut self,
        all: &cuda::Streams,
        handle: StreamHandle,
        context: Option<ContextHandle>,
    ) -> &Arc<Stream> {
        self.context = context.or(self.context);
        let key = StreamKey::new(handle, self.context, self.thread);
        let context = self.context;
        self.find(key, |stream| !stream.is_closed(), || all.get(key, context))
    }

    /// The stream that the host has named for a call, where launches are not watched.
    #[inline]
    pub(super) fn unwatched(
        &mut self,
        driver: &Driver,
        StreamAddress { handle, mut context }: StreamAddress,
    ) -> Result<&Arc<Stream>, Reason> {
        if context.is_none() && handle.is_default() {
            context = Some(driver.current_context().ok_or(Reason::NoStream)?);
        }
        let key = StreamKey::new(handle, context, self.thread);
        Ok(self.find(key, |stream| stream.is_in_same_context(driver), || Stream::unwatched(key)))
    }

    #[inline]
    fn find(
        &mut self,
        key: StreamKey,
        is_current: impl FnOnce(&Stream) -> bool,
        look_up: impl FnOnce() -> Arc<Stream>,
    ) -> &Arc<Stream> {
        match self.recent.iter().position(|stream| stream.key == key) {
            Some(place) if is_current(&self.recent[place]) => return &self.recent[place],
            Some(stale) => _ = self.recent.remove(stale),
            None => self.recent.truncate(REMEMBERED - 1),
        }
        self.recent.insert(0, look_up());
        &self.recent[0]
    }

    #[inline]
    pub(super) fn note_launch(&mut self, stream: Arc<Stream>) {
        if !self.last.as_ref().is_some_and(|last| Arc::ptr_eq(last, &stream)) {
            (self.last, self.run_start) = (Some(stream), self.launches);
        }
        self.launches += 1;
    }

    #[inline]
    pub(super) fn launches(&self) -> u64 {
        self.launches
    }

    pub(super) fn last(&self) -> Option<&Arc<Stream>> {
        self.last.as_ref()
    }

    /// `launches` is an earlier value of [`launches`](Self::launches).
    #[inline]
    pub(super) fn used_since(&self, launches: u64) -> Used<'_> {
        match &self.last {
            _ if launches == self.launches => Used::None,
            Some(last) if self.run_start <= launches => Used::One(last),
            _ => Used::Several,
        }
    }
}
