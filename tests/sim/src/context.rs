//! Contexts, and what goes with them.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::clock::Moment;
use crate::cupti::{Params, announce_creation, announce_destruction, traced};
use crate::device::{Device, primary_context};
use crate::entry::{Out, call, check_caller, drain, enter, query, wait};
use crate::error::{CONTEXT_IS_DESTROYED, Code, INVALID_CONTEXT, LAUNCH_FAILED, Result};
use crate::state::{Gpu, Handle, lock};

/// How long a context's objects outlive its id, as measured.
const TEARDOWN: Duration = Duration::from_millis(60);

#[derive(Default)]
pub struct Context {
    pub device: Device,
    /// None once it is destroyed, and for a primary context that is not active.
    pub id: Option<usize>,
    retains: u32,
    pub legacy_stream: Handle,
    /// By thread index.
    pub per_thread_streams: BTreeMap<usize, Handle>,
    /// When all its work ends.
    pub tail: Moment,
    /// When the work ends that the legacy stream waits for.
    pub blocking_tail: Moment,
    pub fault: Option<Moment>,
}

impl Context {
    pub fn inactive(device: Device) -> Self {
        Self { device, ..Self::default() }
    }
}

impl Gpu {
    pub fn top_context(&mut self) -> Option<Handle> {
        self.thread().context_stack.last().copied()
    }

    pub fn context_id(&self, context: Handle) -> Result<usize> {
        let known = self.contexts.0.get(&context);
        known.and_then(|known| known.id).ok_or(CONTEXT_IS_DESTROYED)
    }

    fn live_context(&mut self) -> Result<Handle> {
        let context = self.top_context().ok_or(INVALID_CONTEXT)?;
        self.context_id(context).and(Ok(context))
    }

    /// The current context, if it can take work.
    pub fn current_context(&mut self) -> Result<Handle> {
        let context = self.live_context()?;
        self.check_fault(context).and(Ok(context))
    }

    pub fn check_fault(&self, context: Handle) -> Result {
        match self.contexts.0.get(&context).and_then(|known| known.fault) {
            Some(fault) if fault.is_reached() => Err(LAUNCH_FAILED),
            _ => Ok(()),
        }
    }

    fn activate(&mut self, handle: Handle) {
        let (id, legacy_stream) = (self.new_id(), self.new_stream(handle, true));
        let context = self.contexts.get(handle);
        (context.id, context.legacy_stream) = (Some(id), legacy_stream);
    }

    fn free_objects_of(&mut self, dead: Handle) {
        self.streams.0.retain(|_, stream| stream.context != dead);
        self.events.0.retain(|_, event| event.context != dead);
        self.modules.0.retain(|_, module| module.context != dead);
        self.functions.0.retain(|_, entry| entry.context != dead);
        self.captures.0.retain(|_, capture| capture.context != dead);
        self.memory.free_all(dead);
        let context = self.contexts.get(dead);
        *context = Context { retains: context.retains, ..Context::inactive(context.device) };
    }
}

/// Calls on primary contexts block while one is torn down.
fn lock_primaries(name: &str) -> MutexGuard<'static, ()> {
    static PRIMARIES: Mutex<()> = Mutex::new(());
    check_caller(name);
    PRIMARIES.lock().expect("a panic in a C function aborts")
}

fn tear_down(context: Handle) {
    if lock().context_id(context).is_err() {
        return;
    }
    announce_destruction(context);
    drain(lock(), context);
    lock().contexts.get(context).id = None;
    std::thread::sleep(TEARDOWN);
    lock().free_objects_of(context);
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: Device) -> Code {
    const NAME: &str = "cuDevicePrimaryCtxRetain";
    traced(386, NAME, &Params(context.as_ptr(), device, (), ()), |_| {
        let _primaries = lock_primaries(NAME);
        let (mut gpu, handle) = (enter(NAME)?, primary_context(device)?);
        let is_new = gpu.context_id(handle).is_err();
        if is_new {
            gpu.activate(handle);
        }
        gpu.contexts.get(handle).retains += 1;
        drop(gpu);
        if is_new {
            announce_creation(handle);
        }
        context.write(handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: Device) -> Code {
    const NAME: &str = "cuDevicePrimaryCtxRelease_v2";
    traced(544, NAME, &device, |_| {
        let _primaries = lock_primaries(NAME);
        let (mut gpu, handle) = (enter(NAME)?, primary_context(device)?);
        let retains = &mut gpu.contexts.get(handle).retains;
        *retains = retains.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        if *retains == 0 {
            drop(gpu);
            tear_down(handle);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxReset_v2(device: Device) -> Code {
    const NAME: &str = "cuDevicePrimaryCtxReset_v2";
    traced(545, NAME, &device, |_| {
        let _primaries = lock_primaries(NAME);
        drop(enter(NAME)?);
        primary_context(device).map(tear_down)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(
    device: Device,
    flags: Out<u32>,
    active: Out<u32>,
) -> Code {
    const NAME: &str = "cuDevicePrimaryCtxGetState";
    let _primaries = lock_primaries(NAME);
    flags.write(0);
    query(NAME, active, |gpu| Ok(gpu.context_id(primary_context(device)?).is_ok().into()))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v2(context: Out<Handle>, _flags: u32, device: Device) -> Code {
    let mut created = None;
    let status = query("cuCtxCreate", context, |gpu| {
        primary_context(device)?;
        let handle = gpu.new_handle();
        gpu.contexts.0.insert(handle, Context::inactive(device));
        gpu.activate(handle);
        gpu.thread().context_stack.push(handle);
        Ok(*created.insert(handle))
    });
    created.inspect(|&handle| announce_creation(handle));
    status
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v4(
    context: Out<Handle>,
    _parameters: *mut c_void,
    flags: u32,
    device: Device,
) -> Code {
    cuCtxCreate_v2(context, flags, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Code {
    const NAME: &str = "cuCtxDestroy_v2";
    traced(322, NAME, &context, |_| {
        enter(NAME)?.contexts.get(context);
        tear_down(context);
        let mut gpu = lock();
        gpu.contexts.remove(context);
        gpu.thread().context_stack.pop_if(|top| *top == context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Code {
    query("cuCtxGetCurrent", context, |gpu| Ok(gpu.top_context().unwrap_or(0)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    call("cuCtxSetCurrent", |gpu| {
        gpu.thread().context_stack.pop();
        if context != 0 {
            gpu.contexts.get(context);
            gpu.thread().context_stack.push(context);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    call("cuCtxPushCurrent", |gpu| {
        gpu.contexts.get(context);
        gpu.thread().context_stack.push(context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Option<Out<Handle>>) -> Code {
    call("cuCtxPopCurrent", |gpu| {
        let popped = gpu.thread().context_stack.pop().ok_or(INVALID_CONTEXT)?;
        if let Some(context) = context {
            context.write(popped);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetId(context: Handle, id: Out<usize>) -> Code {
    query("cuCtxGetId", id, |gpu| {
        let context = match context {
            0 => gpu.live_context()?,
            named => named,
        };
        gpu.context_id(context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<Device>) -> Code {
    query("cuCtxGetDevice", device, |gpu| {
        let context = gpu.live_context()?;
        Ok(gpu.contexts.get(context).device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    const NAME: &str = "cuCtxSynchronize";
    traced(17, NAME, &(), |_| {
        let mut gpu = enter(NAME)?;
        let context = gpu.current_context()?;
        gpu.conflict_with_captures_in(context)?;
        let idle = gpu.contexts.get(context).tail;
        wait(gpu, context, idle)
    })
}
