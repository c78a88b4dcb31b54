//! Modules and kernels. PTX is not run: a kernel is known by its name.

use std::ffi::{CStr, c_char};

use crate::clock::Moment;
use crate::entry::{Out, call, code, drain, enter, query};
use crate::error::{Code, NOT_FOUND, Result};
use crate::gate::{Flags, Gate};
use crate::memory::Address;
use crate::state::{Gpu, Handle};
use crate::work::Work;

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
    /// `(flags, nanos)`: runs until the host sets a flag, or gives up. It takes no virtual time.
    Poll,
    /// `(nanos)`: spins, waits for the kernel before it, lets the next one start, and spins again.
    Link,
}

/// Each kernel's name and how many 64-bit arguments it takes.
const KERNELS: [(&CStr, Kernel, usize); 7] = [
    (c"spin", Kernel::Spin, 1),
    (c"_ZN4demo4idleILi7EEEvy", Kernel::Spin, 1),
    (c"fold", Kernel::Fold, 2),
    (c"fault", Kernel::Fault, 0),
    (c"repeat", Kernel::Repeat, 2),
    (c"poll", Kernel::Poll, 2),
    (c"link", Kernel::Link, 1),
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

/// How a kernel overlaps its neighbours in a chain of programmatic dependent launches.
#[derive(Default)]
pub struct Overlap {
    pub previous_end: Moment,
    pub next_start: Option<Moment>,
}

impl Gpu {
    pub fn run_kernel(
        &mut self,
        function: Handle,
        arguments: [u64; 2],
        start: Moment,
        overlap: &mut Overlap,
    ) -> Moment {
        let function = *self.functions.get(function);
        let [first, second] = arguments;
        match function.kernel {
            Kernel::Spin => return start.after(first),
            Kernel::Fold => _ = self.change(first, |old| old.wrapping_mul(3).wrapping_add(second)),
            Kernel::Poll => {
                // SAFETY: the host passes memory from `cuMemHostAlloc`, which is never freed.
                let flags = unsafe { &*(first as *const Flags) };
                let polling = Gate::polling(flags, start.real + second);
                return Moment { gate: Gate::both(start.gate, Some(polling)), ..start };
            }
            Kernel::Link => {
                let middle = start.after(first).max(overlap.previous_end);
                overlap.next_start = Some(middle);
                return middle.after(first);
            }
            Kernel::Fault => {
                let context = self.contexts.get(function.context);
                context.fault.get_or_insert(start);
                return Moment::NEVER;
            }
            Kernel::Repeat => {
                self.loop_goes_on = !self.change(second, |old| old + 1).is_multiple_of(ROUNDS);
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
