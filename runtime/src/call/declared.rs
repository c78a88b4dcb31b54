//! The streams that `use_stream` and `stream =` declare for the calls inside them.

use std::marker::PhantomData;

use super::thread::Thread;
use super::{Guard, enabled};
use crate::stream::{AsStream, HeldStream, StreamRef};

/// Outermost first, each with the serial of the guard that ends it.
#[derive(Default)]
pub(super) struct Declared(Vec<(u64, HeldStream)>);

impl Declared {
    #[inline]
    pub(super) fn push(&mut self, serial: u64, stream: StreamRef) {
        self.0.push((serial, stream.hold()));
    }

    #[inline]
    pub(super) fn remove(&mut self, serial: u64) {
        if self.0.last().is_some_and(|&(innermost, _)| innermost >= serial) {
            self.search_and_remove(serial);
        }
    }

    #[inline(never)]
    fn search_and_remove(&mut self, serial: u64) {
        let place = self.0.iter().rposition(|&(declared_by, _)| declared_by == serial);
        place.map(|place| self.0.remove(place));
    }

    #[inline]
    pub(super) fn innermost(&self) -> Option<StreamRef<'_>> {
        self.0.last().map(|(_, stream)| stream.borrow())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Ends the effect of [`use_stream`] when dropped.
#[must_use = "the declaration ends when this guard is dropped; bind it with `let _stream = …`"]
pub struct StreamGuard<S: ?Sized> {
    _guard: Guard,
    /// A `&CudaStream` must stay borrowed, since nothing else keeps its stream alive.
    _borrow: PhantomData<S>,
}

impl<S: ?Sized> Drop for StreamGuard<S> {
    /// Having a destructor is what makes the borrow last until the guard goes.
    fn drop(&mut self) {}
}

/// Declares the stream of this thread's timed calls, until the guard is dropped.
///
/// It applies to functions that have neither a `stream` argument nor a stream parameter, and is
/// needed only where launches cannot be watched.
///
/// ```
/// # use std::sync::Arc;
/// # use cudarc::driver::CudaStream;
/// #[gpu_timed::gpu_timed]
/// fn forward() { /* launches on a stream that it finds for itself */ }
///
/// fn generate(stream: &Arc<CudaStream>) {
///     let _stream = gpu_timed::use_stream(stream);
///     forward();
/// }
/// ```
pub fn use_stream<S: AsStream + ?Sized>(stream: &S) -> StreamGuard<S> {
    let stream = (!cfg!(feature = "off") && enabled()).then(|| stream.as_stream()).flatten();
    let serial = stream.and_then(|stream| {
        Thread::with(|thread| {
            let serial = thread.next_serial();
            thread.declared.push(serial, stream);
            serial
        })
    });
    StreamGuard { _guard: serial.map_or(Guard::OFF, Guard::new), _borrow: PhantomData }
}
