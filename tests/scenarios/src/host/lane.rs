//! A stream and the work that can be queued on it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use cudarc::driver::{CudaStream, result};

use super::gpu::Kernels;
use super::{pause, simulator};

/// It does not implement `AsStream`, so a `Lane` parameter hides its stream from the attribute.
#[derive(Clone)]
pub struct Lane {
    pub stream: Arc<CudaStream>,
    kernels: Kernels,
}

type Arguments = *mut *mut c_void;

#[rustfmt::skip]
type LaunchKernel = unsafe extern "C" fn(
    sys::CUfunction, u32, u32, u32, u32, u32, u32, u32, sys::CUstream, Arguments, Arguments,
) -> CUresult;

/// Calls `launch` with a pointer to each value.
fn with_arguments(mut values: [u64; 2], launch: impl FnOnce(Arguments) -> CUresult) {
    let mut pointers = values.each_mut().map(|value| (&raw mut *value).cast());
    launch(pointers.as_mut_ptr()).result().unwrap();
}

impl Lane {
    pub(super) fn new(stream: Arc<CudaStream>, kernels: Kernels) -> Self {
        Self { stream, kernels }
    }

    /// Makes its context current, as cudarc does before each call.
    pub fn bind(&self) -> sys::CUstream {
        self.stream.context().bind_to_thread().unwrap();
        self.stream.cu_stream()
    }

    fn launch(&self, kernel: usize, values: [u64; 2]) {
        let (stream, kernel) = (self.bind(), kernel as sys::CUfunction);
        // SAFETY: every kernel takes at most two 64-bit arguments.
        with_arguments(values, |arguments| unsafe {
            sys::cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null_mut())
        });
    }

    pub fn spin(&self, nanos: u64) {
        self.launch(self.kernels.spin, [nanos, 0]);
    }

    /// Spins by `cuLaunchKernelEx`, as cuBLAS launches.
    pub fn spin_ex(&self, nanos: u64) {
        // SAFETY: a zeroed configuration is valid, and the kernel takes one 64-bit argument.
        with_arguments([nanos, 0], |arguments| unsafe {
            let mut config: sys::CUlaunchConfig = std::mem::zeroed();
            [config.gridDimX, config.gridDimY, config.gridDimZ] = [1; 3];
            [config.blockDimX, config.blockDimY, config.blockDimZ] = [1; 3];
            config.hStream = self.bind();
            let kernel = self.kernels.spin as sys::CUfunction;
            sys::cuLaunchKernelEx(&raw const config, kernel, arguments, null_mut())
        });
    }

    /// Spins on the null stream as code built with `--default-stream per-thread` does.
    pub fn spin_ptsz(&self, nanos: u64) {
        self.bind();
        let (kernel, null) = (self.kernels.spin as sys::CUfunction, null_mut());
        // SAFETY: the twin has the type of `cuLaunchKernel`.
        with_arguments([nanos, 0], |arguments| unsafe {
            let launch = sys::culib().get::<LaunchKernel>(b"cuLaunchKernel_ptsz");
            launch.unwrap()(kernel, 1, 1, 1, 1, 1, 1, 0, null, arguments, null_mut())
        });
    }

    /// Launches a kernel with a C++ name that does nothing.
    pub fn idle(&self) {
        self.launch(self.kernels.idle, [0, 0]);
    }

    /// `*cell = *cell * 3 + value`
    pub fn fold(&self, cell: CUdeviceptr, value: u64) {
        self.launch(self.kernels.fold, [cell, value]);
    }

    pub fn fault(&self) {
        self.launch(self.kernels.fault, [0, 0]);
    }

    /// Runs `work` on a thread of the driver's, which then pauses for `nanos`. Not for captures.
    pub fn host_function<F: FnOnce() + Send + 'static>(&self, nanos: u64, work: F) {
        unsafe extern "C" fn run<F: FnOnce()>(job: *mut c_void) {
            // SAFETY: it is the box made below, and the driver calls this once.
            let (nanos, work) = *unsafe { Box::from_raw(job.cast::<(u64, F)>()) };
            work();
            pause(nanos);
        }
        let job = Box::into_raw(Box::new((nanos, work))).cast();
        simulator::next_host_function_takes(nanos);
        // SAFETY: the stream is alive, and `run` takes this job.
        unsafe { sys::cuLaunchHostFunc(self.bind(), Some(run::<F>), job) }.result().unwrap();
    }

    pub fn zero(&self, to: CUdeviceptr, bytes: usize) {
        // SAFETY: scenarios pass what they allocated.
        unsafe { result::memset_d8_async(to, 0, bytes, self.bind()).unwrap() };
    }

    pub fn upload(&self, to: CUdeviceptr, from: &'static [u8]) {
        // SAFETY: scenarios pass what they allocated, and the source lives for ever.
        unsafe { result::memcpy_htod_async(to, from, self.bind()).unwrap() };
    }

    pub fn copy(&self, to: CUdeviceptr, from: CUdeviceptr, bytes: usize) {
        // SAFETY: scenarios pass what they allocated.
        unsafe { result::memcpy_dtod_async(to, from, bytes, self.bind()).unwrap() };
    }

    pub fn read(&self, cell: CUdeviceptr) -> u64 {
        let mut value = [0];
        // SAFETY: scenarios pass what they allocated, and `value` outlives the copy.
        unsafe { result::memcpy_dtoh_async(&mut value, cell, self.bind()).unwrap() };
        self.sync();
        value[0]
    }

    /// Makes later work wait for what `other` has queued so far.
    pub fn wait_for(&self, other: &Self) {
        self.stream.join(&other.stream).unwrap();
    }

    pub fn sync(&self) {
        self.stream.synchronize().unwrap();
    }

    pub fn is_busy(&self) -> bool {
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamQuery(self.bind()) == CUresult::CUDA_ERROR_NOT_READY }
    }
}
