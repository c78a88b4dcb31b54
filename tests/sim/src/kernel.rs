//! Modules and launches. PTX is not run: a kernel is known by its name.

use std::ffi::{CStr, c_char, c_void};

use crate::clock::Moment;
use crate::cupti::{Params, traced};
use crate::entry::{Out, call, code, drain, enter, query};
use crate::error::{Code, NOT_FOUND, Result};
use crate::memory::Address;
use crate::state::{Gpu, Handle};
use crate::stream::null_as_per_thread;
use crate::work::{Work, submit};

/// How many times the `repeat` kernel has a loop run.
const ROUNDS: u64 = 4;

#[derive(Clone, Copy)]
enum Kernel {
    /// `(nanos)`: takes that long.
    Spin,
    /// `(cell, value)`: `*cell = *cell * 3 + value`, which shows the order of launches.
    Fold,
    /// `()`: traps.
    Fault,
    /// `(condition, cell)`: counts in `*cell`, and ends its graph's loop at each multiple of `ROUNDS`.
    Repeat,
}

/// Each kernel's name and how many 64-bit arguments it takes.
const KERNELS: [(&CStr, Kernel, usize); 5] = [
    (c"spin", Kernel::Spin, 1),
    (c"_ZN4demo4idleILi7EEEvy", Kernel::Spin, 1),
    (c"fold", Kernel::Fold, 2),
    (c"fault", Kernel::Fault, 0),
    (c"repeat", Kernel::Repeat, 2),
];

pub struct Module {
    pub context: Handle,
    source: String,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub context: Handle,
    pub name: &'static CStr,
    module: Handle,
    kernel: Kernel,
    arity: usize,
}

impl Gpu {
    pub fn run_kernel(&mut self, function: Handle, arguments: [u64; 2], start: Moment) -> Moment {
        let function = *self.functions.get(function);
        let [first, second] = arguments;
        match function.kernel {
            Kernel::Spin => return start.after(first),
            Kernel::Fold => _ = self.change(first, |old| old.wrapping_mul(3).wrapping_add(second)),
            Kernel::Fault => {
                let context = self.contexts.get(function.context);
                context.fault.get_or_insert(start);
                return Moment::NEVER;
            }
            Kernel::Repeat => {
                self.loop_goes_on = !self.change(second, |old| old + 1).is_multiple_of(ROUNDS)
            }
        }
        start
    }

    /// Changes a 64-bit cell of device memory, and gives its new value.
    fn change(&mut self, cell: u64, change: impl FnOnce(u64) -> u64) -> u64 {
        let cell = self.memory.device(cell as Address, 8);
        let new = change(u64::from_ne_bytes(cell.try_into().expect("8 bytes")));
        cell.copy_from_slice(&new.to_ne_bytes());
        new
    }

    /// # Safety
    ///
    /// `pointers` must point to each of the kernel's arguments.
    pub unsafe fn kernel_work(&mut self, function: Handle, pointers: Arguments) -> Work {
        let mut arguments = [0; 2];
        let arity = self.functions.get(function).arity;
        for (index, argument) in arguments[..arity].iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *argument = unsafe { **pointers.add(index) };
        }
        Work::Kernel { function, arguments }
    }
}

fn load(source: String) -> Result<Handle> {
    let mut gpu = enter("cuModuleLoadData")?;
    let context = gpu.current_context()?;
    gpu.check_unsafe_call()?;
    let module = Module { context, source };
    let handle = gpu.new_handle();
    gpu.modules.0.insert(handle, module);
    drain(gpu, context);
    Ok(handle)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, ptx: *const c_char) -> Code {
    // SAFETY: PTX is a C string.
    let source = unsafe { CStr::from_ptr(ptx) }.to_string_lossy();
    code(load(source.into_owned()).map(|handle| _ = module.write(handle)))
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    call("cuModuleUnload", |gpu| {
        gpu.modules.remove(module);
        gpu.functions.0.retain(|_, entry| entry.module != module);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    out: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Code {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name) };
    query("cuModuleGetFunction", out, |gpu| {
        let loaded = gpu.modules.get(module);
        let entry = format!(".entry {}", name.to_string_lossy());
        let known = KERNELS.into_iter().find(|known| known.0 == name);
        let (name, kernel, arity) =
            known.filter(|_| loaded.source.contains(&entry)).ok_or(NOT_FOUND)?;
        let function = Function { context: loaded.context, name, module, kernel, arity };
        let handle = gpu.new_handle();
        gpu.functions.0.insert(handle, function);
        Ok(handle)
    })
}

pub type Arguments = *const *const u64;

/// The start of a `CUlaunchConfig`.
#[repr(C)]
struct Config {
    /// Grid, block and shared memory.
    shape: [u32; 7],
    stream: Handle,
}

/// # Safety
///
/// `pointers` must point to each of the kernel's arguments.
unsafe fn launch(function: Handle, stream: Handle, pointers: Arguments, id: u32) -> Result {
    // SAFETY: the caller's promise.
    submit("cuLaunchKernel", stream, id, |gpu| unsafe { gpu.kernel_work(function, pointers) })
}

macro_rules! launch_kernel {
    ($name:ident, $id:literal, $meaning:expr) => {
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
            extra: *mut c_void,
        ) -> Code {
            let shape = [grid_x, grid_y, grid_z, block_x, block_y, block_z, shared];
            let params = Params(function, Config { shape, stream }, arguments, extra);
            traced($id, stringify!($name), &params, |correlation| {
                // SAFETY: the caller passes the kernel's arguments.
                unsafe { launch(function, $meaning(stream), arguments, correlation) }
            })
        }
    };
}

launch_kernel!(cuLaunchKernel, 307, std::convert::identity);
launch_kernel!(cuLaunchKernel_ptsz, 442, null_as_per_thread);

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: &Config,
    function: Handle,
    arguments: Arguments,
    extra: *mut c_void,
) -> Code {
    let params = Params(config, function, arguments, extra);
    traced(652, "cuLaunchKernelEx", &params, |correlation| {
        // SAFETY: the caller passes the kernel's arguments.
        unsafe { launch(function, config.stream, arguments, correlation) }
    })
}
