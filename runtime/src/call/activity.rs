//! What a thread has been seen to queue, kept so that any open call can ask about its own part.

use std::sync::Arc;

use crate::cuda::Stream;

/// A point in a thread's activity.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    operations: u64,
    /// Those that did not go into a graph.
    executed: u64,
}

#[derive(Default)]
pub(super) struct Activity {
    now: Mark,
    /// The stream of every operation from the number `run_start` on.
    stream: Option<Arc<Stream>>,
    run_start: u64,
    /// The stream that this thread is capturing, as far as we know.
    pub(super) capture: Option<Arc<Stream>>,
    /// Whether that is the stream that the capture began on, and not a fork.
    pub(super) saw_capture_begin: bool,
}

/// The work of one call.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub(super) operations: u64,
    /// Whether any of it runs now, rather than going into a graph.
    pub(super) executed: bool,
    pub(super) only_stream: Option<&'a Arc<Stream>>,
}

impl Activity {
    /// Returns whether the work runs now.
    #[inline]
    pub(super) fn note_work(&mut self, stream: &Arc<Stream>) -> bool {
        let is = |known: &Option<Arc<Stream>>| {
            known.as_ref().is_some_and(|known| Arc::ptr_eq(known, stream))
        };
        if !is(&self.stream) {
            (self.stream, self.run_start) = (Some(Arc::clone(stream)), self.now.operations);
        }
        let executed = !is(&self.capture);
        self.now.operations += 1;
        self.now.executed += u64::from(executed);
        executed
    }

    #[inline]
    pub(super) fn mark(&self) -> Mark {
        self.now
    }

    #[inline]
    pub(super) fn since(&self, mark: Mark) -> Seen<'_> {
        let operations = self.now.operations - mark.operations;
        Seen {
            operations,
            executed: self.now.executed > mark.executed,
            only_stream: self
                .stream
                .as_ref()
                .filter(|_| operations > 0 && self.run_start <= mark.operations),
        }
    }
}
