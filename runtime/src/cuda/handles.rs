//! Driver handles as plain values, which can be compared and sent between threads.

use std::ffi::c_void;
use std::num::NonZeroUsize;

/// A `CUstream`. Never null: a null handle is replaced by the default stream that it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct StreamHandle(usize);

impl StreamHandle {
    pub(crate) const LEGACY: Self = Self(1);
    pub(crate) const PER_THREAD: Self = Self(2);

    #[inline]
    pub(crate) fn new(handle: *mut c_void, null_means: Self) -> Self {
        if handle.is_null() { null_means } else { Self(handle.expose_provenance()) }
    }

    /// Whether the handle names a different stream in each context.
    #[inline]
    pub(crate) fn is_default(self) -> bool {
        self == Self::LEGACY || self == Self::PER_THREAD
    }
}

/// A `CUcontext`. The driver gives a destroyed context's handle to later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct ContextHandle(NonZeroUsize);

impl ContextHandle {
    #[cfg(any(test, feature = "cudarc"))]
    #[inline]
    pub(crate) fn new(handle: *mut c_void) -> Option<Self> {
        NonZeroUsize::new(handle.expose_provenance()).map(Self)
    }
}

/// A `CUevent`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(super) struct EventHandle(usize);

/// A `CUdevice`, which is also the device's ordinal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct DeviceHandle(pub(crate) u32);

/// A `CUgraph` or a `CUgraphExec`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct GraphHandle(pub(crate) usize);

/// A `CUgraphNode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct NodeHandle(pub(crate) usize);
