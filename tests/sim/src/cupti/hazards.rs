//! What NVIDIA's notes say can go wrong with CUPTI. None of it was seen on a real GPU.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::record::Activity;
use super::{activity, callbacks, subscribers};
use crate::control::knobs;
use crate::error::{Code, misuse};
use crate::memory::Address;
use crate::state::Handle;

const STATE: u32 = 6;
const FATAL_ERROR: u32 = 1;
const OUT_OF_MEMORY: Code = 8;
const HOPPER: u32 = 90;

static COUNTS_TICKS: AtomicBool = AtomicBool::new(false);

/// A `CUpti_StateData`.
#[repr(C)]
struct StateData(Code, *const c_char);

pub fn refuse_in_first_release(name: &str) {
    if knobs().cupti_version == 130_000 {
        misuse(&format!("{name} can hang or crash in CUPTI 13.0.0"));
    }
}

pub fn check_cooperative_launch() {
    if knobs().has_mps && knobs().capability < HOPPER && Activity::Kernel(c"").is_enabled() {
        misuse("a cooperative launch was traced under MPS before Hopper");
    }
}

/// What a record says for the virtual time `reading`.
pub fn record_time(reading: u64) -> u64 {
    // A 3 GHz counter. `cuptiGetTimestamp` is assumed not to follow it, which is the worse case.
    if COUNTS_TICKS.load(Relaxed) { 1 + 3 * reading } else { crate::clock::EPOCH + reading }
}

/// CUPTI meets a fatal error, says so, and detaches itself.
#[unsafe(no_mangle)]
extern "C" fn simFailCupti() {
    callbacks::notify(STATE, FATAL_ERROR, &StateData(OUT_OF_MEMORY, c"out of memory".as_ptr()));
    subscribers::detach();
}

/// Another profiler registers its own source of timestamps, without subscribing.
#[unsafe(no_mangle)]
extern "C" fn simReplaceTimestamps() {
    COUNTS_TICKS.store(true, Relaxed);
}

/// Another profiler registers its own buffer callbacks, without subscribing.
#[unsafe(no_mangle)]
extern "C" fn simReplaceBuffers() {
    extern "C" fn request(buffer: &mut Address, size: &mut usize, _most: &mut usize) {
        let words = vec![0_u64; 1 << 13].leak();
        (*buffer, *size) = (words.as_mut_ptr() as Address, size_of_val(words));
    }
    extern "C" fn complete(_: Handle, _: u32, _: Address, _: usize, _: usize) {}
    activity::register(0, activity::Callbacks::First(request, complete));
}
