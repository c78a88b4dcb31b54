//! The calls that launch kernels.

use std::ffi::c_void;

use crate::cupti::{Params, check_cooperative_launch, traced};
use crate::error::{Code, Result};
use crate::kernel::Arguments;
use crate::state::Handle;
use crate::stream::null_as_per_thread;
use crate::work::{Order, submit_in};

const COOPERATIVE: u32 = 2;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// A launch's grid, block and shared memory, and its stream.
#[repr(C)]
struct Placement {
    shape: [u32; 7],
    stream: Handle,
}

/// A `CUlaunchConfig`.
#[repr(C)]
struct Config {
    placement: Placement,
    attributes: *const Attribute,
    count: u32,
}

/// A `CUlaunchAttribute`.
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl Config {
    /// # Safety
    ///
    /// It must point to as many attributes as it says.
    unsafe fn has(&self, id: u32) -> bool {
        // SAFETY: the caller's promise.
        let mut attributes =
            (0..self.count as usize).map(|at| unsafe { &*self.attributes.add(at) });
        attributes.any(|attribute| attribute.id == id && attribute.value[0] != 0)
    }
}

/// # Safety
///
/// `pointers` must point to each of the kernel's arguments.
unsafe fn launch(
    function: Handle,
    stream: Handle,
    pointers: Arguments,
    id: u32,
    order: Order,
) -> Result {
    // SAFETY: the caller's promise.
    submit_in(order, "cuLaunchKernel", stream, id, |gpu| unsafe {
        gpu.kernel_work(function, pointers)
    })
}

macro_rules! launch_kernel {
    ($name:ident, $id:literal, $meaning:expr, $check:expr $(, $extra:ident)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            function: Handle,
            grid_x: u32,
            grid_y: u32,
            grid_z: u32,
            block_x: u32,
            block_y: u32,
            block_z: u32,
            shared: u32,
            stream: Handle,
            arguments: Arguments,
            $($extra: *mut c_void,)?
        ) -> Code {
            let shape = [grid_x, grid_y, grid_z, block_x, block_y, block_z, shared];
            let params = Params(function, Placement { shape, stream }, arguments, ($($extra)?));
            traced($id, stringify!($name), &params, |correlation| {
                $check;
                // SAFETY: the caller passes the kernel's arguments.
                unsafe { launch(function, $meaning(stream), arguments, correlation, Order::Serial) }
            })
        }
    };
}

launch_kernel!(cuLaunchKernel, 307, std::convert::identity, {}, extra);
launch_kernel!(cuLaunchKernel_ptsz, 442, null_as_per_thread, {}, extra);
launch_kernel!(cuLaunchCooperativeKernel, 477, std::convert::identity, check_cooperative_launch());

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: &Config,
    function: Handle,
    arguments: Arguments,
    extra: *mut c_void,
) -> Code {
    let params = Params(config, function, arguments, extra);
    traced(652, "cuLaunchKernelEx", &params, |correlation| {
        // SAFETY: the caller passes the attributes that it counts.
        let has = |id| unsafe { config.has(id) };
        if has(COOPERATIVE) {
            check_cooperative_launch();
        }
        let order =
            if has(PROGRAMMATIC_STREAM_SERIALIZATION) { Order::Dependent } else { Order::Serial };
        // SAFETY: the caller passes the kernel's arguments.
        unsafe { launch(function, config.placement.stream, arguments, correlation, order) }
    })
}
