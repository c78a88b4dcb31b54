//! The simulated CUPTI.

mod activity;
mod callbacks;
mod graphs;
mod hazards;
mod record;
mod subscribers;
mod worker;

use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use activity::deliver_later;
pub use callbacks::{Params, announce_creation, announce_destruction, traced};
pub use graphs::{Change, GraphData, announce};
pub use hazards::check_cooperative_launch;
pub use record::{Activity, Record};

use crate::clock::EPOCH;
use crate::control::knobs;
use crate::entry::{Out, drain, refuse_forked_child};
use crate::error::{Code, misuse};
use crate::state::{Handle, lock};

const INVALID_PARAMETER: Code = 1;
const INVALID_OPERATION: Code = 7;
const MAX_LIMIT_REACHED: Code = 12;
const MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: Code = 39;

#[unsafe(no_mangle)]
extern "C" fn cuptiGetVersion(version: Out<u32>) -> Code {
    version.write(knobs().cupti_version);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetResultString(code: Code, text: Out<*const c_char>) -> Code {
    let name = match code {
        0 => c"CUPTI_SUCCESS",
        INVALID_PARAMETER => c"CUPTI_ERROR_INVALID_PARAMETER",
        INVALID_OPERATION => c"CUPTI_ERROR_INVALID_OPERATION",
        MAX_LIMIT_REACHED => c"CUPTI_ERROR_MAX_LIMIT_REACHED",
        MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => c"CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED",
        _ => return INVALID_PARAMETER,
    };
    text.write(name.as_ptr());
    0
}

fn write_timestamp(timestamp: Out<u64>) -> Code {
    refuse_forked_child("cuptiGetTimestamp");
    timestamp.write(EPOCH + lock().now().reading);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetTimestamp(timestamp: Out<u64>) -> Code {
    subscribers::first_version("cuptiGetTimestamp", |_| write_timestamp(timestamp))
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetTimestamp_v2(handle: Handle, timestamp: Out<u64>) -> Code {
    subscribers::second_version("cuptiGetTimestamp_v2", handle, |_| write_timestamp(timestamp))
}

#[unsafe(no_mangle)]
extern "C" fn cuptiIsTracingSessionRunning(is_running: Out<u8>) -> Code {
    is_running.write(worker::is_running().into());
    0
}

fn wait_for_work_in_flight() {
    let contexts: Vec<_> = lock().contexts.0.keys().copied().collect();
    for context in contexts {
        drain(lock(), context);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiFinalize() -> Code {
    refuse_forked_child("cuptiFinalize");
    // Earlier headers make no such promise.
    if knobs().cupti_version >= 130_500 && subscribers::by_seat().iter().flatten().count() > 1 {
        return 0;
    }
    if lock().has_traced_graph {
        misuse("cuptiFinalize was called after a graph had been traced");
    }
    wait_for_work_in_flight();
    worker::stop();
    subscribers::detach();
    FINALIZATIONS.fetch_add(1, Relaxed);
    0
}

static FINALIZATIONS: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "C" fn simFinalizations() -> u64 {
    FINALIZATIONS.load(Relaxed)
}

/// The simulator has no buffers on the device.
#[unsafe(no_mangle)]
extern "C" fn cuptiActivitySetAttribute(_attribute: u32, _bytes: usize, _value: usize) -> Code {
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivitySetAttribute_v2(
    _: usize,
    _attribute: u32,
    _bytes: usize,
    _value: usize,
) -> Code {
    0
}
