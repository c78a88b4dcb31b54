//! What the examples and the benchmark share.

use std::error::Error;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DriverError, result};
use cudarc::nvrtc::Ptx;

/// Any error, for programs that only print it.
pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Opens the first GPU.
///
/// # Errors
///
/// If there is no CUDA driver or no device.
pub fn open_gpu() -> Result<Arc<CudaContext>> {
    let driver = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // cudarc panics on a missing driver, so look for it first.
    // SAFETY: the CUDA driver's initialisers have no preconditions.
    let _loaded = unsafe { libloading::Library::new(driver) }
        .map_err(|_| format!("no GPU ({driver} could not be loaded)"))?;
    Ok(CudaContext::new(0).map_err(|cause| format!("no GPU ({cause})"))?)
}

/// Loads the kernel `name` from PTX, which the driver compiles without a toolkit.
///
/// # Errors
///
/// If the driver rejects the PTX.
pub fn load_kernel(context: &Arc<CudaContext>, ptx: &str, name: &str) -> Result<CudaFunction> {
    Ok(context.load_module(Ptx::from_src(ptx))?.load_function(name)?)
}

/// The program's one optional argument.
///
/// # Errors
///
/// If it does not parse. The message says that `meaning` was expected.
pub fn argument<T: FromStr>(meaning: &str, default: T) -> Result<T> {
    let Some(text) = std::env::args().nth(1) else {
        return Ok(default);
    };
    text.parse().map_err(|_| format!("expected {meaning}, not `{text}`").into())
}

/// A kernel that busy-waits on the GPU's own clock, so that its true time is known.
pub struct Spin(CudaFunction);

impl Spin {
    /// The kernel's source. Its entry is `spin(nanoseconds: u64)`.
    pub const PTX: &str = include_str!("spin.ptx");

    /// Loads the kernel.
    ///
    /// # Errors
    ///
    /// If the driver rejects it.
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        load_kernel(context, Self::PTX, "spin").map(Self)
    }

    /// Queues one run with a bare `cuLaunchKernel`. The stream's context must be current.
    ///
    /// # Errors
    ///
    /// If the driver refuses the launch.
    #[inline]
    pub fn launch(
        &self,
        stream: &CudaStream,
        length: Duration,
    ) -> std::result::Result<(), DriverError> {
        let mut nanoseconds = length.as_nanos() as u64;
        let parameters = &mut [(&raw mut nanoseconds).cast()];
        let (kernel, one) = (self.0.cu_function(), (1, 1, 1));
        // SAFETY: both handles are alive, and the kernel takes one u64 and touches no memory.
        unsafe { result::launch_kernel(kernel, one, one, 0, stream.cu_stream(), parameters) }
    }
}
