use cudarc::driver::{CudaStream, DriverError};

/// `stream =` compiles only if the host and gpu-timed share one cudarc.
#[cfg_attr(feature = "gpu-timed", gpu_timed::gpu_timed(stream = stream))]
pub fn wait(stream: &CudaStream) -> Result<(), DriverError> {
    stream.synchronize()
}
