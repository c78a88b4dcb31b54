//! Who has subscribed, and with which version of the calls.

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, MutexGuard};

use super::{
    INVALID_PARAMETER, MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, activity, callbacks,
    wait_for_work_in_flight, worker,
};
use crate::control::knobs;
use crate::entry::{Out, check_caller};
use crate::error::{Code, misuse};
use crate::state::Handle;

/// How many can subscribe at once. The first versions of the calls act on seat 0.
pub const SEATS: usize = 4;

type Callback = unsafe extern "C" fn(user: usize, domain: u32, id: u32, data: *const c_void);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Terms {
    FirstVersion,
    Alone,
    Shared,
}

#[derive(Clone, Copy)]
pub struct Subscriber {
    pub callback: Callback,
    pub user: usize,
    handle: Handle,
    terms: Terms,
}

struct Seats {
    taken: [Option<Subscriber>; SEATS],
    last_handle: Handle,
}

/// A `CUpti_SubscriberParams`.
#[repr(C)]
struct SubscriberParams {
    size: usize,
    name: *const c_char,
    old_name: *mut c_char,
    old_name_size: usize,
    allows_others: u8,
}

fn seats() -> MutexGuard<'static, Seats> {
    static ALL: Mutex<Seats> =
        Mutex::new(Seats { taken: [None; SEATS], last_handle: 0x6000_0000_0000 });
    ALL.lock().expect("a panic in a C function aborts")
}

pub fn by_seat() -> [Option<Subscriber>; SEATS] {
    seats().taken
}

pub fn seat_of(handle: Handle) -> Option<usize> {
    by_seat().iter().position(|taken| taken.is_some_and(|it| it.handle == handle))
}

/// Runs the `_v2` call `name` for the subscriber's seat.
pub fn second_version(name: &str, handle: Handle, body: impl FnOnce(usize) -> Code) -> Code {
    let Some(seat) = seat_of(handle) else { return INVALID_PARAMETER };
    if by_seat()[seat].is_some_and(|it| it.terms == Terms::FirstVersion) {
        misuse(&format!("{name} was called after cuptiSubscribe"));
    }
    body(seat)
}

/// Runs the call `name`, which has a `_v2`, for seat 0.
pub fn first_version(name: &str, body: impl FnOnce(usize) -> Code) -> Code {
    if by_seat().iter().flatten().any(|it| it.terms != Terms::FirstVersion) {
        misuse(&format!("{name} was called after cuptiSubscribe_v2"));
    }
    body(0)
}

/// Forgets every subscriber and all records.
pub fn detach() {
    seats().taken = [None; SEATS];
    for seat in 0..SEATS {
        callbacks::detach(seat);
        activity::detach(seat);
    }
}

fn subscribe(handle: Out<Handle>, callback: Callback, user: usize, terms: Terms) -> Code {
    let mut seats = seats();
    let all_share = |other: &Subscriber| terms == Terms::Shared && other.terms == Terms::Shared;
    let is_welcome = !knobs().is_cupti_taken && seats.taken.iter().flatten().all(all_share);
    let Some(seat) = seats.taken.iter().position(Option::is_none).filter(|_| is_welcome) else {
        return MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    };
    seats.last_handle += 16;
    seats.taken[seat] = Some(Subscriber { callback, user, handle: seats.last_handle, terms });
    handle.write(seats.last_handle);
    drop(seats);
    if worker::start() {
        wait_for_work_in_flight();
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiSubscribe(handle: Out<Handle>, callback: Callback, user: usize) -> Code {
    check_caller("cuptiSubscribe");
    subscribe(handle, callback, user, Terms::FirstVersion)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiSubscribe_v2(
    handle: Out<Handle>,
    callback: Callback,
    user: usize,
    params: Option<&SubscriberParams>,
) -> Code {
    check_caller("cuptiSubscribe_v2");
    if knobs().cupti_version < 130_300 {
        misuse("cuptiSubscribe_v2 was called before CUPTI 13.3, which completes the _v2 calls");
    }
    if params.is_some_and(|params| params.size != size_of::<SubscriberParams>()) {
        return INVALID_PARAMETER;
    }
    if params.is_none_or(|params| params.allows_others == 0) {
        return subscribe(handle, callback, user, Terms::Alone);
    }
    if knobs().cupti_version == 130_300 {
        misuse("sharing can crash CUPTI 13.3.0");
    }
    // As with a driver before 610.
    if std::env::var_os("GPU_SIM_CUPTI_UNSHARED").is_some_and(|value| value == "1") {
        return MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    subscribe(handle, callback, user, Terms::Shared)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiUnsubscribe(handle: Handle) -> Code {
    check_caller("cuptiUnsubscribe");
    let Some(seat) = seat_of(handle) else { return INVALID_PARAMETER };
    callbacks::detach(seat);
    // Records that the first versions turned on belong to the process.
    if by_seat()[seat].is_some_and(|it| it.terms != Terms::FirstVersion) {
        activity::detach(seat);
    }
    seats().taken[seat] = None;
    0
}
