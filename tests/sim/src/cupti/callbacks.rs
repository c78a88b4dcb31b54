//! Callbacks around driver calls.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr::{from_ref, null};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::INVALID_PARAMETER;
use super::subscribers::{self, SEATS};
use crate::entry::{as_callback, check_caller, code, refuse_forked_child};
use crate::error::{Code, Result, misuse};
use crate::state::{Handle, lock};

const DRIVER_API: u32 = 1;
pub const RESOURCE: u32 = 3;
const CONTEXT_CREATED: u32 = 1;
const CONTEXT_DESTROY_STARTING: u32 = 2;

/// By seat, domain and callback id.
static ENABLED: [[[AtomicBool; 1024]; 7]; SEATS] =
    [const { [const { [const { AtomicBool::new(false) }; 1024] }; 7] }; SEATS];

/// By callback id, whether `cuptiEnableCallback` last turned a driver call's off.
static TURNED_OFF: [AtomicBool; 1024] = [const { AtomicBool::new(false) }; 1024];
static CALLS_HEARD: AtomicU64 = AtomicU64::new(0);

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

/// For each seat, whether it has turned the callback on.
fn listeners(domain: u32, id: u32) -> [bool; SEATS] {
    ENABLED.each_ref().map(|enabled| enabled[domain as usize][id as usize].load(Relaxed))
}

pub fn notify<T>(domain: u32, id: u32, data: &T) {
    call_subscribers(listeners(domain, id), domain, id, data);
}

fn call_subscribers<T>(listeners: [bool; SEATS], domain: u32, id: u32, data: &T) {
    for seat in (0..SEATS).filter(|&seat| listeners[seat]) {
        if let Some(it) = subscribers::by_seat()[seat] {
            // SAFETY: the subscriber gave this function for data of this domain.
            as_callback(|| unsafe { (it.callback)(it.user, domain, id, from_ref(data).cast()) });
        }
    }
}

/// Runs a driver call between its callbacks. `body` gets the correlation id.
pub fn traced<P>(id: u32, name: &str, params: &P, body: impl FnOnce(u32) -> Result) -> Code {
    static NEXT_CORRELATION: AtomicU32 = AtomicU32::new(1);
    check_caller(name);
    let correlation = NEXT_CORRELATION.fetch_add(1, Relaxed);
    let listeners = listeners(DRIVER_API, id);
    if !listeners.contains(&true) {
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
    CALLS_HEARD.fetch_add(1, Relaxed);
    call_subscribers(listeners, DRIVER_API, id, &data(0, null()));
    let returned = code(body(correlation));
    if TURNED_OFF[id as usize].load(Relaxed) {
        // The real one loses count of how deep the thread is in driver calls.
        misuse(&format!("the callback of {name} was turned off during a call"));
    }
    call_subscribers(listeners, DRIVER_API, id, &data(1, &raw const returned));
    returned
}

pub fn announce_creation(context: Handle) {
    notify(RESOURCE, CONTEXT_CREATED, &[context, 0, 0]);
}

pub fn announce_destruction(context: Handle) {
    // A `CUpti_ResourceData`: the context, a stream and a descriptor.
    notify(RESOURCE, CONTEXT_DESTROY_STARTING, &[context, 0, 0]);
}

pub fn detach(seat: usize) {
    for enabled in ENABLED[seat].as_flattened() {
        enabled.store(false, Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiEnableCallback(enable: u32, handle: Handle, domain: u32, id: u32) -> Code {
    refuse_forked_child("cuptiEnableCallback");
    let ids = subscribers::seat_of(handle).and_then(|seat| ENABLED[seat].get(domain as usize));
    match ids.and_then(|ids| ids.get(id as usize)) {
        Some(enabled) => {
            enabled.store(enable != 0, Relaxed);
            if domain == DRIVER_API {
                TURNED_OFF[id as usize].store(enable == 0, Relaxed);
            }
            0
        }
        None => INVALID_PARAMETER,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiEnableDomain(enable: u32, handle: Handle, domain: u32) -> Code {
    let ids = 0..ENABLED[0][0].len() as u32;
    ids.map(|id| cuptiEnableCallback(enable, handle, domain, id)).max().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn simCallsHeard() -> u64 {
    CALLS_HEARD.load(Relaxed)
}
