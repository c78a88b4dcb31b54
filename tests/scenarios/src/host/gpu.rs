//! A context with the kernels loaded.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result, sys};

use super::Lane;

/// Makes a driver call that gives its result through a pointer.
///
/// # Safety
///
/// `call` must write the value if it succeeds.
pub unsafe fn output<T>(call: impl FnOnce(*mut T) -> sys::CUresult) -> T {
    let mut value = MaybeUninit::uninit();
    call(value.as_mut_ptr()).result().unwrap();
    // SAFETY: the caller's promise.
    unsafe { value.assume_init() }
}

pub fn current_context() -> Option<sys::CUcontext> {
    result::ctx::get_current().unwrap()
}

/// Whether anybody keeps the first device's primary context, and its memory.
pub fn is_primary_active() -> bool {
    let mut flags = 0;
    // SAFETY: the call writes both values.
    unsafe { output(|active| sys::cuDevicePrimaryCtxGetState(0, &raw mut flags, active)) != 0 }
}

/// The addresses of the functions in `kernels.ptx`.
#[derive(Clone, Copy)]
pub struct Kernels {
    pub spin: usize,
    pub idle: usize,
    pub fold: usize,
    pub fault: usize,
    pub poll: usize,
}

pub struct Gpu {
    pub context: Arc<CudaContext>,
    kernels: Kernels,
}

impl Gpu {
    /// The first device's primary context.
    pub fn open() -> Self {
        Self::with(CudaContext::new(0).unwrap())
    }

    /// A context of its own on the first device, which is destroyed when dropped.
    pub fn open_separate() -> Self {
        // SAFETY: the context is new, and cudarc takes it over.
        Self::with(unsafe {
            result::init().unwrap();
            // cudarc offers this for only some CUDA versions.
            let create = sys::culib()
                .get::<unsafe extern "C" fn(*mut sys::CUcontext, u32, i32) -> sys::CUresult>(
                    b"cuCtxCreate_v2",
                )
                .unwrap();
            CudaContext::from_raw_context(0, 0, output(|context| create(context, 0, 0))).unwrap()
        })
    }

    pub fn with(context: Arc<CudaContext>) -> Self {
        let ptx = CString::new(include_str!("kernels.ptx")).unwrap();
        // SAFETY: no slices are used, and the module lives as long as the context.
        let kernels = unsafe {
            context.disable_event_tracking();
            let module = result::module::load_data(ptx.as_ptr().cast()).unwrap();
            let find = |name: &std::ffi::CStr| {
                result::module::get_function(module, name.to_owned()).unwrap() as usize
            };
            Kernels {
                spin: find(c"spin"),
                idle: find(c"_ZN4demo4idleILi7EEEvy"),
                fold: find(c"fold"),
                fault: find(c"fault"),
                poll: find(c"poll"),
            }
        };
        let gpu = Self { context, kernels };
        // A first launch does one-off work.
        gpu.legacy().spin(0);
        gpu.sync();
        gpu
    }

    pub fn lane_on(&self, stream: Arc<CudaStream>) -> Lane {
        Lane::new(stream, self.kernels)
    }

    /// A new non-blocking stream.
    pub fn lane(&self) -> Lane {
        self.lane_on(self.context.new_stream().unwrap())
    }

    pub fn legacy(&self) -> Lane {
        self.lane_on(self.context.default_stream())
    }

    pub fn per_thread(&self) -> Lane {
        self.lane_on(self.context.per_thread_stream())
    }

    /// A new stream that takes turns with the legacy one.
    pub fn blocking(&self) -> Lane {
        let stream = result::stream::create(result::stream::StreamKind::Default).unwrap();
        // SAFETY: the stream lives as long as the context.
        self.lane_on(unsafe { self.context.wrap_borrowed_stream(stream) })
    }

    pub fn sync(&self) {
        self.context.synchronize().unwrap();
    }

    /// Device memory that lives as long as the context.
    pub fn allocate(&self, bytes: usize) -> sys::CUdeviceptr {
        self.context.bind_to_thread().unwrap();
        // SAFETY: scenarios write it before they read it.
        unsafe { result::malloc_sync(bytes).unwrap() }
    }

    /// Resets the primary context, as `cudaDeviceReset` does, and opens it again.
    pub fn reset(self, lanes: impl IntoIterator<Item = Lane>) -> Self {
        // Their handles are about to go stale.
        lanes.into_iter().for_each(std::mem::forget);
        // SAFETY: nothing of the old context is used again.
        unsafe { sys::cuDevicePrimaryCtxReset_v2(0).result().unwrap() };
        let reopened = Self::open();
        drop(self);
        reopened
    }
}
