//! The CUDA driver library, and its calls that need no context.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::context::Context;
use super::device::Device;
use super::handles::{ContextHandle, DeviceHandle, EventHandle, StreamHandle};
use super::library::{self, functions};
use crate::report::Reason;

const NOT_INITIALIZED: u32 = 3;
const STUB_LIBRARY: u32 = 34;
const NO_DEVICE: u32 = 100;
const NOT_READY: u32 = 600;
pub(super) const CONTEXT_IS_DESTROYED: u32 = 709;
pub(super) const STREAM_CAPTURE_IMPLICIT: u32 = 906;
const DISABLE_TIMING: u32 = 2;
const CAPTURE_MODE_RELAXED: u32 = 2;

/// Whether it is one of the errors after which a context does no more work.
#[inline]
pub(super) fn is_fault(status: u32) -> bool {
    matches!(status, 214 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
}

functions!(Functions {
    driver_get_version = "cuDriverGetVersion"(*mut u32);
    get_error_name = "cuGetErrorName"(u32, *mut *const c_char);
    device_get_count = "cuDeviceGetCount"(*mut u32);
    device_get_name = "cuDeviceGetName"(*mut u8, u32, DeviceHandle);
    device_get_attribute = "cuDeviceGetAttribute"(*mut u32, u32, DeviceHandle);
    ctx_get_current = "cuCtxGetCurrent"(*mut Option<ContextHandle>);
    ctx_push = "cuCtxPushCurrent_v2"(ContextHandle);
    ctx_pop = "cuCtxPopCurrent_v2"(*mut Option<ContextHandle>);
    ctx_get_id = "cuCtxGetId"(ContextHandle, *mut u64);
    ctx_get_device = "cuCtxGetDevice"(*mut DeviceHandle);
    primary_get_state = "cuDevicePrimaryCtxGetState"(DeviceHandle, *mut u32, *mut u32);
    primary_retain = "cuDevicePrimaryCtxRetain"(*mut Option<ContextHandle>, DeviceHandle);
    primary_release = "cuDevicePrimaryCtxRelease_v2"(DeviceHandle);
    stream_get_ctx = "cuStreamGetCtx"(StreamHandle, *mut Option<ContextHandle>);
    stream_get_id = "cuStreamGetId"(StreamHandle, *mut u64);
    stream_is_capturing = "cuStreamIsCapturing"(StreamHandle, *mut u32);
    stream_query = "cuStreamQuery"(StreamHandle);
    exchange_capture_mode = "cuThreadExchangeStreamCaptureMode"(*mut u32);
    event_create = "cuEventCreate"(*mut EventHandle, u32);
    event_destroy = "cuEventDestroy_v2"(EventHandle);
    event_record = "cuEventRecord_ptsz"(EventHandle, StreamHandle);
    event_query = "cuEventQuery"(EventHandle);
    event_elapsed = "cuEventElapsedTime_v2" | "cuEventElapsedTime"(*mut f32, EventHandle, EventHandle);
});

/// The loaded driver.
pub(crate) struct Driver {
    pub(super) call: Functions,
    /// From CUDA 12.5 on.
    ctx_record_event: Option<unsafe extern "C" fn(ContextHandle, EventHandle) -> u32>,
    pub(super) device_get_uuid: Option<unsafe extern "C" fn(*mut [u8; 16], DeviceHandle) -> u32>,
    /// The CUDA version that it supports, as 1000 × major + 10 × minor.
    pub(super) version: u32,
    pub(super) devices: OnceLock<Vec<Device>>,
    /// Those that are alive, or dead and still retained.
    pub(super) contexts: Mutex<Vec<&'static Context>>,
    first_error: OnceLock<String>,
    /// Whether a call has met a kernel's fault since [`Driver::take_fault`].
    has_faulted: AtomicBool,
}

/// Loads the driver once. The error says why there is none.
#[inline]
pub(crate) fn driver() -> Result<&'static Driver, &'static str> {
    static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
    DRIVER.get_or_init(Driver::load).as_ref().map_err(String::as_str)
}

impl Driver {
    fn load() -> Result<Self, String> {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let library = library::open(name.as_ref())
            .ok_or_else(|| format!("no NVIDIA driver was found ({name} did not load)"))?;
        let call = Functions::resolve(library).map_err(|missing| {
            format!("the NVIDIA driver lacks {missing}; install one for CUDA 12.0 or later")
        })?;
        let mut version = 0;
        // SAFETY: the pointer is to a local, and the call works before cuInit.
        match unsafe { (call.driver_get_version)(&raw mut version) } {
            0 => {
                let (devices, contexts, first_error, has_faulted) = Default::default();
                // SAFETY: the field has the function's signature from the C header.
                let ctx_record_event =
                    unsafe { library::find(library, &["cuCtxRecordEvent"]) }.ok();
                // Under MIG the first names the whole GPU, which is what gets throttled.
                let uuid_names = ["cuDeviceGetUuid", "cuDeviceGetUuid_v2"];
                // SAFETY: the field has the signature that both have in the C header.
                let device_get_uuid = unsafe { library::find(library, &uuid_names) }.ok();
                Ok(Self {
                    call,
                    ctx_record_event,
                    device_get_uuid,
                    version,
                    devices,
                    contexts,
                    first_error,
                    has_faulted,
                })
            }
            STUB_LIBRARY => Err(format!(
                "{name} is the toolkit's stub; take its stubs folder off the library path"
            )),
            error => Err(format!("the NVIDIA driver does not answer (error {error})")),
        }
    }

    /// Turns a status into the reason that a call goes unmeasured.
    #[inline]
    pub(crate) fn check(&self, status: u32) -> Result<(), Reason> {
        match status {
            0 => Ok(()),
            CONTEXT_IS_DESTROYED => Err(Reason::ContextDestroyed),
            error => {
                self.has_faulted.fetch_or(is_fault(error), Relaxed);
                self.first_error
                    .get_or_init(|| library::error_name(error, self.call.get_error_name));
                Err(Reason::DriverError)
            }
        }
    }

    /// Whether a query found the work done.
    #[inline]
    pub(super) fn is_ready(&self, status: u32) -> Result<bool, Reason> {
        if status == NOT_READY { Ok(false) } else { self.check(status).map(|()| true) }
    }

    pub(crate) fn take_fault(&self) -> bool {
        self.has_faulted.swap(false, Relaxed)
    }

    /// The name of the first error that cost a measurement.
    pub(crate) fn first_error(&self) -> Option<&str> {
        self.first_error.get().map(String::as_str)
    }

    /// Makes a call that fills in one value.
    #[inline]
    pub(super) fn get<T: Default>(&self, call: impl FnOnce(*mut T) -> u32) -> Result<T, Reason> {
        let mut value = T::default();
        self.check(call(&raw mut value)).map(|()| value)
    }

    /// Whether anything in the process has called `cuInit`.
    pub(crate) fn is_initialised(&self) -> bool {
        self.count_devices().0 != NOT_INITIALIZED
    }

    /// Whether the host has not initialised CUDA, or has tried and found no GPU.
    pub(crate) fn is_unused(&self) -> bool {
        self.known_devices().is_none()
            && matches!(
                self.count_devices(),
                (NOT_INITIALIZED | STUB_LIBRARY | NO_DEVICE, _) | (0, 0)
            )
    }

    /// The status, and the number of GPUs.
    pub(super) fn count_devices(&self) -> (u32, u32) {
        let mut count = 0;
        // SAFETY: the pointer is to a local. Before cuInit the call fails and leaves it alone.
        (unsafe { (self.call.device_get_count)(&raw mut count) }, count)
    }

    #[inline]
    pub(crate) fn current_context(&self) -> Option<ContextHandle> {
        let mut current = None;
        // SAFETY: the pointer is to a local. Before cuInit the call fails and leaves it alone.
        unsafe { (self.call.ctx_get_current)(&raw mut current) };
        current
    }

    /// Runs `work` with `context` current, and then puts back the host's.
    #[inline]
    pub(super) fn within<T>(
        &self,
        context: ContextHandle,
        work: impl FnOnce() -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        if self.current_context() == Some(context) {
            return work();
        }
        // SAFETY: callers have just seen the context alive.
        self.check(unsafe { (self.call.ctx_push)(context) })?;
        let result = work();
        let mut popped = None;
        // SAFETY: this pops what was pushed above.
        unsafe { (self.call.ctx_pop)(&raw mut popped) };
        result
    }

    /// Whether all the work of the current context is seen to finish. Asking would destroy any capture.
    pub(crate) fn drains_within(&self, patience: Duration) -> bool {
        let (Some(record), Some(context)) = (self.ctx_record_event, self.current_context()) else {
            return false;
        };
        let (mut event, began) = (EventHandle::default(), Instant::now());
        // SAFETY: the context is current, and the event lives only inside this block.
        unsafe {
            if (self.call.event_create)(&raw mut event, DISABLE_TIMING) != 0 {
                return false;
            }
            let mut status = if record(context, event) == 0 { NOT_READY } else { NOT_INITIALIZED };
            while status == NOT_READY && began.elapsed() < patience {
                status = (self.call.event_query)(event);
            }
            (self.call.event_destroy)(event);
            status == 0
        }
    }

    /// Runs `work` in relaxed capture mode, where it cannot invalidate a capture on any thread.
    pub(crate) fn relaxed<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local that holds a valid mode.
        let exchanged = unsafe { (self.call.exchange_capture_mode)(&raw mut mode) } == 0;
        let result = work();
        if exchanged {
            // SAFETY: as above; the local now holds the host's mode.
            unsafe { (self.call.exchange_capture_mode)(&raw mut mode) };
        }
        result
    }
}
