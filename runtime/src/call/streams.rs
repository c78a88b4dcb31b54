//! The streams that a thread has used lately, so that looking one up takes no lock.

use std::sync::Arc;

use crate::cuda::{ContextHandle, Driver, Stream, StreamHandle, StreamKey, cupti};
use crate::report::Reason;
use crate::stream::StreamAddress;

const REMEMBERED: usize = 16;

pub(super) struct Streams {
    thread: u64,
    recent: Vec<Arc<Stream>>,
}

impl Streams {
    pub(super) fn new(thread: u64) -> Self {
        Self { thread, recent: Vec::new() }
    }

    /// The stream that the host has just used. Calls no CUDA function.
    #[inline]
    pub(super) fn seen(
        &mut self,
        handle: StreamHandle,
        context: Option<ContextHandle>,
    ) -> &Arc<Stream> {
        let key = StreamKey::new(handle, context, self.thread);
        self.find(key, |stream| !stream.is_closed(), Stream::watched)
    }

    /// The stream that the host has named for a call.
    #[inline]
    pub(super) fn named(
        &mut self,
        driver: &Driver,
        address: StreamAddress,
    ) -> Result<&Arc<Stream>, Reason> {
        let StreamAddress { handle, mut context } = address;
        if context.is_none() && handle.is_default() {
            context = Some(driver.current_context().ok_or(Reason::NoStream)?);
        }
        let key = StreamKey::new(handle, context, self.thread);
        Ok(if cupti::watching().is_some() {
            self.seen(handle, context)
        } else {
            self.find(key, |stream| stream.is_in_same_context(driver), Stream::unwatched)
        })
    }

    #[inline]
    fn find(
        &mut self,
        key: StreamKey,
        is_current: impl FnOnce(&Stream) -> bool,
        look_up: fn(StreamKey) -> Arc<Stream>,
    ) -> &Arc<Stream> {
        match self.recent.iter().position(|stream| stream.key == key) {
            Some(place) if is_current(&self.recent[place]) => return &self.recent[place],
            Some(stale) => _ = self.recent.remove(stale),
            None => self.recent.truncate(REMEMBERED - 1),
        }
        self.recent.insert(0, look_up(key));
        &self.recent[0]
    }
}
