//! The notes that CUPTI's callbacks take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::markers::note_queued;
use super::thread::Thread;
use crate::collect;
use crate::cuda::cupti::{Operation, Teardown, Watcher};
use crate::cuda::{Context, ContextHandle, DeviceHandle, Stream, StreamHandle};

static OPEN_CAPTURES: AtomicUsize = AtomicUsize::new(0);

/// Whether any thread is known to be capturing a graph.
#[inline]
pub(crate) fn captures_open() -> bool {
    OPEN_CAPTURES.load(Relaxed) > 0
}

/// Notes a capture that may have begun before watching did.
pub(super) fn found_capture() {
    OPEN_CAPTURES.fetch_max(1, Relaxed);
}

pub(crate) struct Notes;

impl Watcher for Notes {
    #[inline]
    fn work_begins(correlation: u32) {
        Thread::with(|thread| {
            if thread.tracer.is_tracing() {
                thread.outbox.mail().expected.push(correlation);
            }
        });
    }

    #[inline]
    fn operation_returned(operation: Operation) {
        Thread::with(|thread| {
            let is_work = operation.queues.is_work();
            let mut runs_on = None;
            if operation.succeeded {
                let stream = thread.streams.seen(operation.stream, operation.context);
                note_queued(Some(stream), is_work);

                if is_work && thread.activity.note_work(stream) {
                    runs_on = stream.name;
                }
            }
            if is_work && thread.tracer.is_tracing() {
                thread.tracer.note(&thread.outbox, &thread.activity, operation, runs_on);
            }
        });
    }

    fn queued_anywhere() {
        note_queued(None, false);
    }

    fn capture_began(stream: StreamHandle, context: Option<ContextHandle>) {
        OPEN_CAPTURES.fetch_add(1, Relaxed);
        Thread::with(|thread| {
            thread.activity.capture = Some(Arc::clone(thread.streams.seen(stream, context)));
            thread.activity.saw_capture_begin = true;
        });
    }

    fn capture_ended() {
        let _ = OPEN_CAPTURES.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1));
        Thread::with(|thread| thread.activity.capture = None);
    }

    fn stream_ends(stream: StreamHandle) {
        Stream::close(stream);
    }

    fn teardown_requested(teardown: Teardown) {
        let is_doomed = |context: &&Context| match teardown {
            Teardown::Context(handle) => context.handle == handle && !context.is_primary,
            Teardown::PrimaryContextOf(device) => context.device == device && context.is_primary,
        };
        for context in Context::all().into_iter().filter(is_doomed) {
            collect::wait_until_read(context);
            Self::context_ends(context.handle);
        }
    }

    fn release_requested(device: DeviceHandle) {
        if Context::all().iter().any(|context| context.device == device && context.is_kept()) {
            collect::let_go_now();
        }
    }

    fn context_ends(handle: ContextHandle) {
        for context in Context::all().into_iter().filter(|context| context.handle == handle) {
            context.close();
        }
        Stream::close_in(handle);
    }
}
