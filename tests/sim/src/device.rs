//! Starting the driver, and its devices.

use std::ffi::{c_char, c_int};

use crate::context::Context;
use crate::control::knobs;
use crate::entry::{Out, call, check_caller, note_fork, query};
use crate::error::{Code, DEINITIALIZED, INVALID_DEVICE, NO_DEVICE, Result, STUB_LIBRARY};
use crate::state::{Handle, Phase, lock};

pub type Device = u32;

/// A primary context keeps its address through resets.
pub fn primary_context(device: Device) -> Result<Handle> {
    let exists = (device as usize) < knobs().devices;
    exists.then_some(0x4000_0000_0000 + 16 * device as usize).ok_or(INVALID_DEVICE)
}

pub fn uuid(device: Device) -> [u8; 16] {
    (0x0a1b_2c3d_4e5f_6071_8293_a4b5_c6d7_e800 + u128::from(device)).to_be_bytes()
}

extern "C" fn shut_down() {
    if !crate::entry::is_forked_child() {
        lock().phase = Phase::Exited;
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> Code {
    check_caller("cuInit");
    let mut gpu = lock();
    match gpu.phase {
        _ if knobs().is_stub => return STUB_LIBRARY,
        _ if knobs().devices == 0 => return NO_DEVICE,
        Phase::Initialised => return 0,
        Phase::Exited => return DEINITIALIZED,
        Phase::Loaded => gpu.phase = Phase::Initialised,
    }
    for device in 0.. {
        let Ok(handle) = primary_context(device) else {
            break;
        };
        gpu.contexts.0.insert(handle, Context::inactive(device));
    }
    // Exit hooks run in reverse, so those registered before this one find the driver gone.
    // SAFETY: both hooks are plain functions of this library.
    unsafe {
        libc::atexit(shut_down);
        libc::pthread_atfork(None, None, Some(note_fork));
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> Code {
    check_caller("cuDriverGetVersion");
    if knobs().is_stub {
        return STUB_LIBRARY;
    }
    version.write(13_000);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<u32>) -> Code {
    query("cuDeviceGetCount", count, |_| Ok(knobs().devices as u32))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<Device>, ordinal: Device) -> Code {
    query("cuDeviceGet", device, |_| primary_context(ordinal).and(Ok(ordinal)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, length: u32, device: Device) -> Code {
    call("cuDeviceGetName", |_| {
        primary_context(device)?;
        // SAFETY: the caller gives room for `length` bytes.
        unsafe { libc::snprintf(name, length as usize, c"Simulated GPU".as_ptr()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(out: Out<[u8; 16]>, device: Device) -> Code {
    query("cuDeviceGetUuid", out, |_| primary_context(device).and(Ok(uuid(device))))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(out: Out<u32>, attribute: u32, device: Device) -> Code {
    const INTEGRATED: u32 = 18;
    const MEMORY_KILOHERTZ: u32 = 36;
    const MEMORY_BUS_BITS: u32 = 37;
    const CAPABILITY_MAJOR: u32 = 75;
    const CAPABILITY_MINOR: u32 = 76;
    const MPS_ENABLED: u32 = 133;
    let value = match attribute {
        INTEGRATED => knobs().is_integrated.into(),
        // Those of an H100.
        MEMORY_KILOHERTZ => 2_619_000,
        MEMORY_BUS_BITS => 5120,
        CAPABILITY_MAJOR => knobs().capability / 10,
        CAPABILITY_MINOR => knobs().capability % 10,
        MPS_ENABLED => knobs().has_mps.into(),
        // Every other feature is present.
        _ => 1,
    };
    query("cuDeviceGetAttribute", out, |_| primary_context(device).and(Ok(value)))
}
