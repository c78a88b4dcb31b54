//! `use_stream`.

use std::marker::PhantomData;

use super::Guard;
use crate::runtime::{enabled, with_thread};
use crate::stream::AsStream;

/// Ends the effect of [`use_stream`] when dropped.
#[must_use = "the declaration ends when this guard is dropped; bind it with `let _stream = …`"]
pub struct StreamGuard<S: ?Sized> {
    _guard: Guard,
    _stream: PhantomData<S>,
}

/// Declares the stream of this thread's timed calls, until the guard is dropped.
///
/// It applies to functions that have neither a `stream` argument nor a stream parameter, and is
/// needed only where launches cannot be watched. There it takes the `Arc` or a
/// [`RawStream`](crate::RawStream), since nothing would keep a `&CudaStream` alive.
///
/// ```
/// # #[cfg(feature = "cudarc")] {
/// # use std::sync::Arc;
/// # use cudarc::driver::CudaStream;
/// #[gpu_timed::gpu_timed]
/// fn forward() { /* launches on a stream that it finds for itself */ }
///
/// fn generate(stream: &Arc<CudaStream>) {
///     let _stream = gpu_timed::use_stream(stream);
///     forward();
/// }
/// # }
/// ```
pub fn use_stream<S: AsStream + ?Sized>(stream: &S) -> StreamGuard<S> {
    let stream = (!cfg!(feature = "off") && enabled()).then(|| stream.as_stream()).flatten();
    let id = stream.and_then(|stream| with_thread(|thread| thread.declare(stream)));
    StreamGuard { _guard: Guard::new(id), _stream: PhantomData }
}
