//! Callbacks around driver calls.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr::{from_ref, null};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::{
    INVALID_PARAMETER, MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, wait_for_work_in_flight, worker,
};
use crate::control::knobs;
use crate::entry::{Out, as_callback, check_caller, code};
use crate::error::{Code, Result};
use crate::state::{Handle, lock};

const DRIVER_API: u32 = 1;
pub const RESOURCE: u32 = 3;
const CONTEXT_DESTROY_STARTING: u32 = 2;
const SUBSCRIBER_HANDLE: Handle = 0x6000_0000_0000;

type Callback = unsafe extern "C" fn(user: usize, domain: u32, id: u32, data: *const c_void);

static SUBSCRIBER: Mutex<Option<(Callback, usize)>> = Mutex::new(None);

/// By domain and callback id.
static ENABLED: [[AtomicBool; 1024]; 7] = [const { [const { AtomicBool::new(false) }; 1024] }; 7];

/// A call's arguments, laid out as CUPTI's `*_params` structs are. Unused places are `()`.
#[repr(C)]
pub struct Params<A, B, C, D>(pub A, pub B, pub C, pub D);

/// A `CUpti_CallbackData`.
#[repr(C)]
struct CallbackData {
    site: u32,
    function_name: *const c_char,
    params: *const c_void,
    return_value: *const Code,
    symbol_name: *const c_char,
    context: Handle,
    context_id: u32,
    correlation_data: *mut u64,
    correlation: u32,
}

fn subscriber() -> std::sync::MutexGuard<'static, Option<(Callback, usize)>> {
    SUBSCRIBER.lock().expect("a panic in a C function aborts")
}

fn is_enabled(domain: u32, id: u32) -> bool {
    ENABLED[domain as usize][id as usize].load(Relaxed)
}

pub fn notify<T>(domain: u32, id: u32, data: &T) {
    if is_enabled(domain, id) {
        call_subscriber(domain, id, data);
    }
}

fn call_subscriber<T>(domain: u32, id: u32, data: &T) {
    let subscribed = *subscriber();
    if let Some((callback, user)) = subscribed {
        // SAFETY: the subscriber gave this function for data of this domain.
        as_callback(|| unsafe { callback(user, domain, id, from_ref(data).cast()) });
    }
}

/// Runs a driver call between its callbacks. `body` gets the correlation id.
pub fn traced<P>(id: u32, name: &str, params: &P, body: impl FnOnce(u32) -> Result) -> Code {
    static NEXT_CORRELATION: AtomicU32 = AtomicU32::new(1);
    check_caller(name);
    let correlation = NEXT_CORRELATION.fetch_add(1, Relaxed);
    if !is_enabled(DRIVER_API, id) {
        return code(body(correlation));
    }
    let mut gpu = lock();
    let context = gpu.top_context().unwrap_or(0);
    let context_id = gpu.context_id(context).unwrap_or(0) as u32;
    drop(gpu);
    let mut c_name = [0_u8; 64];
    c_name[..name.len()].copy_from_slice(name.as_bytes());
    let correlation_data = Cell::new(0);
    let data = |site, return_value| CallbackData {
        site,
        function_name: c_name.as_ptr().cast(),
        params: from_ref(params).cast(),
        return_value,
        symbol_name: null(),
        context,
        context_id,
        correlation_data: correlation_data.as_ptr(),
        correlation,
    };
    call_subscriber(DRIVER_API, id, &data(0, null()));
    let returned = code(body(correlation));
    call_subscriber(DRIVER_API, id, &data(1, &raw const returned));
    returned
}

pub fn announce_destruction(context: Handle) {
    // A `CUpti_ResourceData`: the context, a stream and a descriptor.
    notify(RESOURCE, CONTEXT_DESTROY_STARTING, &[context, 0, 0]);
}

/// Forgets the subscriber, and tells whether there was one.
pub fn detach() -> bool {
    for enabled in ENABLED.as_flattened() {
        enabled.store(false, Relaxed);
    }
    subscriber().take().is_some()
}

#[unsafe(no_mangle)]
extern "C" fn cuptiSubscribe(handle: Out<Handle>, callback: Callback, user: usize) -> Code {
    check_caller("cuptiSubscribe");
    if knobs().is_cupti_taken || subscriber().is_some() {
        return MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    *subscriber() = Some((callback, user));
    if worker::start() {
        wait_for_work_in_flight();
    }
    handle.write(SUBSCRIBER_HANDLE);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiUnsubscribe(handle: Handle) -> Code {
    check_caller("cuptiUnsubscribe");
    if handle == SUBSCRIBER_HANDLE && detach() { 0 } else { INVALID_PARAMETER }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiEnableCallback(enable: u32, handle: Handle, domain: u32, id: u32) -> Code {
    let ids = ENABLED.get(domain as usize);
    match ids.and_then(|ids| ids.get(id as usize)) {
        Some(enabled) if handle == SUBSCRIBER_HANDLE && subscriber().is_some() => {
            enabled.store(enable != 0, Relaxed);
            0
        }
        _ => INVALID_PARAMETER,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiEnableDomain(enable: u32, handle: Handle, domain: u32) -> Code {
    let ids = 0..ENABLED[0].len() as u32;
    ids.map(|id| cuptiEnableCallback(enable, handle, domain, id)).max().unwrap_or(0)
}
