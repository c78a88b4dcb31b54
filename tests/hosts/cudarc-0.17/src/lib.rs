use std::sync::Arc;

use cudarc::driver::{CudaStream, DriverError};

#[cfg_attr(
    feature = "gpu-timed",
    // SAFETY: the caller's `Arc` keeps the stream alive throughout the call.
    gpu_timed::gpu_timed(stream = unsafe { gpu_timed::RawStream::new(stream.cu_stream()) })
)]
pub fn wait(stream: &Arc<CudaStream>) -> Result<(), DriverError> {
    stream.synchronize()
}
