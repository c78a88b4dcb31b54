//! NVML's counters of throttling. They follow real time.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use crate::clock::real_now;
use crate::control::knobs;
use crate::device::{Device, uuid};
use crate::entry::{Out, check_caller};
use crate::error::{Code, misuse};

const UNINITIALIZED: Code = 1;
const NOT_SUPPORTED: Code = 3;
const NOT_FOUND: Code = 6;
const UNSIGNED_INT: u32 = 1;
const UNSIGNED_LONG_LONG: u32 = 3;
/// What each counter had reached before this process.
const EARLIER_NANOS: u64 = 3_600_000_000_000;
const FIRST_HANDLE: usize = 0x6000_0000_0000;

static IS_INITIALISED: AtomicBool = AtomicBool::new(false);
static READINGS: AtomicU64 = AtomicU64::new(0);

#[repr(C)]
struct FieldValue {
    id: u32,
    scope: u32,
    timestamp: i64,
    latency: i64,
    value_type: u32,
    status: Code,
    value: u64,
}

#[derive(Default)]
struct Counter {
    nanos: u64,
    running_since: Option<u64>,
}

impl Counter {
    fn read(&self) -> u64 {
        self.nanos + self.running_since.map_or(0, |since| real_now() - since)
    }
}

/// By device and field.
fn counters() -> MutexGuard<'static, BTreeMap<(Device, u32), Counter>> {
    static COUNTERS: Mutex<BTreeMap<(Device, u32), Counter>> = Mutex::new(BTreeMap::new());
    COUNTERS.lock().expect("a panic in a C function aborts")
}

/// No scenario uses NVML itself, so a thread that takes signals is the host's, or takes the host's.
fn check_thread(name: &str) {
    check_caller(name);
    let mut blocked = MaybeUninit::uninit();
    // SAFETY: the first call fills in the set, and changes nothing.
    let takes_signals = unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), blocked.as_mut_ptr());
        libc::sigismember(blocked.as_ptr(), libc::SIGUSR1) == 0
    };
    if takes_signals {
        misuse(&format!("{name} was called on a thread that takes signals"));
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> Code {
    check_thread("nvmlInit_v2");
    std::thread::sleep(knobs().nvml_start);
    IS_INITIALISED.store(true, Relaxed);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetHandleByUUID(text: *const c_char, handle: Out<usize>) -> Code {
    check_thread("nvmlDeviceGetHandleByUUID");
    if !IS_INITIALISED.load(Relaxed) {
        return UNINITIALIZED;
    }
    // SAFETY: the caller passes a C string.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    let is_named = |&device: &usize| {
        let hex = format!("{:032x}", u128::from_be_bytes(uuid(device as Device)));
        text == ["GPU", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    };
    let Some(device) = (0..knobs().devices).find(is_named) else { return NOT_FOUND };
    handle.write(FIRST_HANDLE + device);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetFieldValues(
    handle: usize,
    count: u32,
    values: *mut FieldValue,
) -> Code {
    check_thread("nvmlDeviceGetFieldValues");
    let device = handle.checked_sub(FIRST_HANDLE).filter(|&device| device < knobs().devices);
    let device = device.unwrap_or_else(|| misuse("NVML did not give this handle")) as Device;
    if READINGS.fetch_add(1, Relaxed) > 0 {
        std::thread::sleep(knobs().nvml_later_readings);
    }
    // SAFETY: the caller gives `count` values.
    for field in unsafe { std::slice::from_raw_parts_mut(values, count as usize) } {
        let nanos = EARLIER_NANOS + counters().get(&(device, field.id)).map_or(0, Counter::read);
        (field.status, field.value_type, field.value) = match field.id {
            269 if knobs().is_nvml_old => (0, UNSIGNED_INT, 1),
            270 | 271 if knobs().is_nvml_old => (NOT_SUPPORTED, UNSIGNED_LONG_LONG, real_now()),
            74..=81 | 269..=271 => (0, UNSIGNED_LONG_LONG, nanos),
            _ => (NOT_SUPPORTED, 0, 0),
        };
    }
    0
}

/// Starts or stops the counter that NVML's `field` reads.
#[unsafe(no_mangle)]
extern "C" fn simThrottle(device: Device, field: u32, is_on: bool) {
    let mut counters = counters();
    let counter = counters.entry((device, field)).or_default();
    *counter = Counter { nanos: counter.read(), running_since: is_on.then(real_now) };
}

#[unsafe(no_mangle)]
extern "C" fn simNvmlReadings() -> u64 {
    READINGS.load(Relaxed)
}
