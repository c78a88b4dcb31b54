//! The calls that CUPTI has in two versions. Subscribers can share a process only if all of them use
//! the second, and the two must not be mixed.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::callback::{Callback, on_callback};
use super::{Subscriber, records};
use crate::cuda::library::functions;

/// CUPTI 13.2 has some of the second versions, but not all.
const CUPTI_13_3_0: u32 = 130_300;
/// Before this update, CUPTI can crash when two subscribers turn records on at once.
const CUPTI_13_3_1: u32 = 130_301;

const DEVICE_BUFFER_SIZE: u32 = 0;
const DEVICE_BUFFERS_AT_FIRST: u32 = 6;

type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "C" fn(usize, u32, *mut u8, usize, usize);
type RequestV2 = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize, *mut c_void);
type CompleteV2 = unsafe extern "C" fn(*mut u8, usize, usize, *mut c_void);

functions!(First {
    subscribe = "cuptiSubscribe"(*mut usize, Callback, *mut c_void);
    register_buffers = "cuptiActivityRegisterCallbacks"(Request, Complete);
    enable = "cuptiActivityEnable"(u32);
    disable = "cuptiActivityDisable"(u32);
    next_record = "cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const u8);
    set_attribute = "cuptiActivitySetAttribute"(u32, *mut usize, *mut c_void);
    get_timestamp = "cuptiGetTimestamp"(*mut u64);
});

functions!(Second {
    subscribe = "cuptiSubscribe_v2"(*mut usize, Callback, *mut c_void, *mut SubscriberParams);
    register_buffers = "cuptiActivityRegisterCallbacks_v2"(usize, RequestV2, CompleteV2);
    enable = "cuptiActivityEnable_v2"(usize, u32, *mut c_void);
    disable = "cuptiActivityDisable_v2"(usize, u32, *mut c_void);
    next_record = "cuptiActivityGetNextRecord_v2"(usize, *mut u8, usize, *mut *const u8);
    set_attribute = "cuptiActivitySetAttribute_v2"(usize, u32, *mut usize, *mut c_void);
    get_timestamp = "cuptiGetTimestamp_v2"(usize, *mut u64);
    is_running = "cuptiIsTracingSessionRunning"(*mut u8);
});

/// `CUpti_SubscriberParams`.
#[repr(C)]
pub(super) struct SubscriberParams {
    size: usize,
    name: *const c_char,
    rival_name: *mut c_char,
    rival_name_bytes: usize,
    allows_others: u8,
    padding: [u8; 7],
}

/// Each `subscriber` below is our handle, or zero once we have none, which CUPTI refuses.
pub(super) enum Api {
    First(First),
    Second { call: Second, may_share: bool },
}

pub(super) struct Subscription {
    pub(super) handle: usize,
    /// Whether others may subscribe too. CUPTI does not say whether any has.
    pub(super) is_shared: bool,
}

impl Api {
    /// Fails with the name of a function that is missing.
    pub(super) fn resolve(library: &'static Library, version: u32) -> Result<Self, &'static str> {
        match Second::resolve(library) {
            Ok(call) if version >= CUPTI_13_3_0 => {
                Ok(Self::Second { call, may_share: version >= CUPTI_13_3_1 })
            }
            _ => First::resolve(library).map(Self::First),
        }
    }

    /// Fails with CUPTI's status.
    pub(super) fn subscribe<S: Subscriber>(&self) -> Result<Subscription, u32> {
        let attempt = |is_shared: bool| {
            let mut handle = 0;
            let mut params = SubscriberParams {
                size: size_of::<SubscriberParams>(),
                name: c"gpu-timed".as_ptr(),
                rival_name: null_mut(),
                rival_name_bytes: 0,
                allows_others: is_shared.into(),
                padding: [0; 7],
            };
            let (out, callback) = (&raw mut handle, on_callback::<S>);
            // SAFETY: the pointers are to locals, and the callback stays loaded for good.
            let status = unsafe {
                match self {
                    Self::First(call) => (call.subscribe)(out, callback, null_mut()),
                    Self::Second { call, .. } => {
                        (call.subscribe)(out, callback, null_mut(), &raw mut params)
                    }
                }
            };
            if status == 0 { Ok(Subscription { handle, is_shared }) } else { Err(status) }
        };
        match self {
            // Sharing also needs driver 610 or later.
            Self::Second { may_share: true, .. } => attempt(true).or_else(|_| attempt(false)),
            _ => attempt(false),
        }
    }

    pub(super) fn register_buffers<S: Subscriber>(&self, subscriber: usize) -> u32 {
        // SAFETY: the callbacks stay loaded for good.
        unsafe {
            match self {
                Self::First(call) => {
                    (call.register_buffers)(records::on_request::<S>, complete::<S>)
                }
                Self::Second { call, .. } => {
                    (call.register_buffers)(subscriber, request_v2::<S>, complete_v2::<S>)
                }
            }
        }
    }

    /// CUPTI never frees a context's buffers, which by default take 10 MB. It adds more when it must.
    pub(super) fn shrink_device_buffers(&self, subscriber: usize) {
        for (attribute, mut value) in
            [(DEVICE_BUFFER_SIZE, 320_000_usize), (DEVICE_BUFFERS_AT_FIRST, 1)]
        {
            let (mut bytes, value) = (size_of::<usize>(), (&raw mut value).cast());
            // SAFETY: the pointers are to locals, and both attributes are a `size_t`.
            unsafe {
                match self {
                    Self::First(call) => (call.set_attribute)(attribute, &raw mut bytes, value),
                    Self::Second { call, .. } => {
                        (call.set_attribute)(subscriber, attribute, &raw mut bytes, value)
                    }
                }
            };
        }
    }

    pub(super) fn enable(&self, subscriber: usize, kind: u32) -> u32 {
        // SAFETY: CUPTI checks the kind, and its own record layouts need no configuration.
        unsafe {
            match self {
                Self::First(call) => (call.enable)(kind),
                Self::Second { call, .. } => (call.enable)(subscriber, kind, null_mut()),
            }
        }
    }

    pub(super) fn disable(&self, subscriber: usize, kind: u32) {
        // SAFETY: any kind may be disabled at any time, with no configuration.
        unsafe {
            match self {
                Self::First(call) => (call.disable)(kind),
                Self::Second { call, .. } => (call.disable)(subscriber, kind, null_mut()),
            }
        };
    }

    /// Walks a buffer, and returns the status that ended the walk.
    ///
    /// # Safety
    ///
    /// CUPTI must have just handed the buffer back, with `used` bytes filled.
    pub(super) unsafe fn for_each_record(
        &self,
        subscriber: usize,
        start: *mut u8,
        used: usize,
        mut visit: impl FnMut(*const u8),
    ) -> u32 {
        let mut record = null();
        loop {
            let next = &raw mut record;
            // SAFETY: the caller's promise, and `record` is null or what CUPTI last gave.
            let status = unsafe {
                match self {
                    Self::First(call) => (call.next_record)(start, used, next),
                    Self::Second { call, .. } => (call.next_record)(subscriber, start, used, next),
                }
            };
            if status != 0 {
                return status;
            }
            visit(record);
        }
    }

    #[inline]
    pub(super) fn timestamp(&self, subscriber: usize) -> u64 {
        let mut now = 0;
        // SAFETY: the pointer is to a local.
        unsafe {
            match self {
                Self::First(call) => (call.get_timestamp)(&raw mut now),
                Self::Second { call, .. } => (call.get_timestamp)(subscriber, &raw mut now),
            }
        };
        now
    }

    /// Whether CUPTI says that it has not been finalized. Asking does not start it again.
    pub(super) fn says_it_is_running(&self) -> bool {
        let mut is_running = 0;
        if let Self::Second { call, .. } = self {
            // SAFETY: the pointer is to a local.
            unsafe { (call.is_running)(&raw mut is_running) };
        }
        is_running != 0
    }
}

unsafe extern "C" fn complete<S: Subscriber>(
    _: usize,
    _: u32,
    start: *mut u8,
    _: usize,
    used: usize,
) {
    // SAFETY: CUPTI is handing this buffer back.
    unsafe { records::on_complete::<S>(start, used) };
}

unsafe extern "C" fn request_v2<S: Subscriber>(
    start: *mut *mut u8,
    bytes: *mut usize,
    most: *mut usize,
    _: *mut c_void,
) {
    // SAFETY: these three mean what they do in the first version.
    unsafe { records::on_request::<S>(start, bytes, most) };
}

unsafe extern "C" fn complete_v2<S: Subscriber>(
    start: *mut u8,
    _: usize,
    used: usize,
    _: *mut c_void,
) {
    // SAFETY: CUPTI is handing this buffer back.
    unsafe { records::on_complete::<S>(start, used) };
}
