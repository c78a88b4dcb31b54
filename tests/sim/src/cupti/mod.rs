//! The simulated CUPTI.

mod activity;
mod callbacks;
mod record;

use std::ffi::c_char;

pub use activity::deliver_later;
pub use callbacks::{Params, announce_destruction, traced};
pub use record::{Activity, Record};

use crate::clock::EPOCH;
use crate::control::knobs;
use crate::entry::{Out, refuse_forked_child};
use crate::error::Code;
use crate::state::lock;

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

#[unsafe(no_mangle)]
extern "C" fn cuptiGetTimestamp(timestamp: Out<u64>) -> Code {
    refuse_forked_child("cuptiGetTimestamp");
    timestamp.write(EPOCH + lock().now().reading);
    0
}
