//! All calls into CUDA.

mod handles;

pub(crate) use handles::{ContextHandle, StreamHandle};
