//! Feature `cudarc`: its streams are streams as they are.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::{AsStream, Lasts, StreamAddress, StreamRef};
use crate::cuda::{ContextHandle, StreamHandle};

fn address_of(stream: &CudaStream) -> StreamAddress {
    StreamAddress {
        handle: StreamHandle::new(stream.cu_stream().cast(), StreamHandle::LEGACY),
        context: ContextHandle::new(stream.context().cu_ctx().cast()),
    }
}

impl AsStream for Arc<CudaStream> {
    #[inline]
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        Some(StreamRef { address: address_of(self), lasts: Lasts::WhileHeld, owner: Some(self) })
    }
}

/// The borrow is all that keeps this stream alive, so a type that owns the `Arc` must forward to
/// the `Arc`, not to this.
impl AsStream for &CudaStream {
    #[inline]
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        Some(StreamRef { address: address_of(self), lasts: Lasts::Unknown, owner: None })
    }
}
