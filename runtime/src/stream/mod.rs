//! How user code names a CUDA stream.

#[cfg(feature = "cudarc")]
mod cudarc;

use std::ffi::c_void;
use std::sync::Arc;

use crate::cuda::{ContextHandle, StreamHandle};

/// What keeps a stream alive for as long as it is shared.
#[cfg(feature = "cudarc")]
type Owner = ::cudarc::driver::CudaStream;
#[cfg(not(feature = "cudarc"))]
type Owner = std::convert::Infallible;

/// A value that knows which CUDA stream its work goes to.
///
/// A timed function with one parameter of such a type, `self` included, is timed on that stream.
/// It is implemented for [`RawStream`], for `Arc<CudaStream>` and `&CudaStream` with feature `cudarc`,
/// and for references, smart pointers and `Option`s of any implementor.
///
/// ```
/// # #[cfg(feature = "cudarc")] {
/// use std::sync::Arc;
/// use cudarc::driver::CudaStream;
/// use gpu_timed::{AsStream, StreamRef};
///
/// struct Engine {
///     stream: Arc<CudaStream>,
/// }
///
/// impl AsStream for Engine {
///     fn as_stream(&self) -> Option<StreamRef<'_>> {
///         self.stream.as_stream()
///     }
/// }
/// # }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a CUDA stream",
    label = "expected a stream",
    note = "pass a cudarc 0.19 `Arc<CudaStream>` or `&CudaStream` with gpu-timed's feature `cudarc` on, wrap a raw handle in `gpu_timed::RawStream`, or implement `gpu_timed::AsStream`"
)]
pub trait AsStream {
    /// The stream, or `None` to let gpu-timed find it another way.
    fn as_stream(&self) -> Option<StreamRef<'_>>;
}

/// A stream, as [`AsStream`] gives it.
#[derive(Clone, Copy, Debug)]
pub struct StreamRef<'a> {
    pub(crate) address: StreamAddress,
    pub(crate) lasts: Lasts,
    owner: Option<&'a Arc<Owner>>,
}

/// For how long a handle is known to be valid. It matters only where its destruction is not watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lasts {
    /// For a borrow, which a forgotten guard may outlive.
    #[cfg_attr(not(feature = "cudarc"), allow(dead_code, reason = "only cudarc lends streams"))]
    Unknown,
    /// Until the call that names it ends.
    Call,
    WhileHeld,
}

/// What the driver needs to find a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StreamAddress {
    pub(crate) handle: StreamHandle,
    /// Without it, the default streams mean those of the current context.
    pub(crate) context: Option<ContextHandle>,
}

/// A stream that stays alive even if the timed body drops it.
#[derive(Clone, Debug)]
pub(crate) struct HeldStream {
    address: StreamAddress,
    lasts: Lasts,
    owner: Option<Arc<Owner>>,
}

impl StreamRef<'_> {
    #[inline]
    pub(crate) fn lasting_for_call(self) -> Self {
        Self { lasts: self.lasts.max(Lasts::Call), ..self }
    }

    pub(crate) fn hold(self) -> HeldStream {
        HeldStream { address: self.address, lasts: self.lasts, owner: self.owner.cloned() }
    }
}

impl HeldStream {
    pub(crate) fn borrow(&self) -> StreamRef<'_> {
        StreamRef { address: self.address, lasts: self.lasts, owner: self.owner.as_ref() }
    }
}

impl<T: AsStream> AsStream for Option<T> {
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        self.as_ref()?.as_stream()
    }
}

macro_rules! forward_through {
    ($($pointer:ty),*) => {$(
        impl<T: AsStream + ?Sized> AsStream for $pointer {
            fn as_stream(&self) -> Option<StreamRef<'_>> {
                T::as_stream(self)
            }
        }
    )*};
}
forward_through!(&T, &mut T, Box<T>, std::rc::Rc<T>, Arc<T>);

/// A raw `CUstream` or `cudaStream_t`, from cust, another cudarc version or C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawStream(StreamHandle);

impl RawStream {
    /// The legacy default stream of the current context.
    pub const LEGACY: Self = Self(StreamHandle::LEGACY);

    /// The calling thread's default stream in the current context.
    pub const PER_THREAD: Self = Self(StreamHandle::PER_THREAD);

    /// Wraps a handle. Null means the legacy default stream.
    ///
    /// ```
    /// # let handle: *mut std::ffi::c_void = std::ptr::null_mut();
    /// // SAFETY: the stream outlives the guard.
    /// let stream = unsafe { gpu_timed::RawStream::new(handle) };
    /// let _declared = gpu_timed::use_stream(&stream);
    /// ```
    ///
    /// # Safety
    ///
    /// `handle` must be a stream that stays alive throughout every timed call that it is used for.
    #[must_use]
    pub unsafe fn new<T>(handle: *mut T) -> Self {
        Self(StreamHandle::new(handle.cast::<c_void>(), StreamHandle::LEGACY))
    }
}

impl AsStream for RawStream {
    #[inline]
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        let address = StreamAddress { handle: self.0, context: None };
        Some(StreamRef { address, lasts: Lasts::WhileHeld, owner: None })
    }
}
