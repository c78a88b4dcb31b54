//! What every driver call goes through.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::clock::{Moment, POLL_INTERVAL};
use crate::control::knobs;
use crate::error::{Code, DEINITIALIZED, NOT_INITIALIZED, NOT_READY, Result, STUB_LIBRARY, misuse};
use crate::state::{Gpu, Handle, Phase, lock};

/// A pointer through which a call returns a value.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);
static FAILED_CALLS: AtomicU64 = AtomicU64::new(0);

/// Whose code a thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Program,
    CuptiCallback,
    HostFunction,
}

thread_local!(static CALLER: Cell<Caller> = const { Cell::new(Caller::Program) });

pub extern "C" fn note_fork() {
    IS_FORKED_CHILD.store(true, Relaxed);
}

pub fn is_forked_child() -> bool {
    IS_FORKED_CHILD.load(Relaxed)
}

pub fn refuse_forked_child(name: &str) {
    if is_forked_child() {
        misuse(&format!("{name} was called in a forked child"));
    }
}

pub fn refuse_callback(name: &str) {
    refuse_forked_child(name);
    if CALLER.get() == Caller::CuptiCallback {
        misuse(&format!("{name} was called from a CUPTI callback"));
    }
}

/// Aborts where the real call could hang.
pub fn check_caller(name: &str) {
    refuse_callback(name);
    if CALLER.get() == Caller::HostFunction {
        misuse(&format!("{name} was called from a host function"));
    }
}

pub fn acting_as(caller: Caller, code: impl FnOnce()) {
    let before = CALLER.replace(caller);
    code();
    CALLER.set(before);
}

/// Runs one of the subscriber's functions.
pub fn as_callback(callback: impl FnOnce()) {
    acting_as(Caller::CuptiCallback, callback);
}

/// Begins the driver call `name`.
pub fn enter(name: &str) -> Result<MutexGuard<'static, Gpu>> {
    check_caller(name);
    if knobs().is_stub {
        return Err(STUB_LIBRARY);
    }
    let mut gpu = lock();
    while gpu.waiting_frees > 0 {
        drop(gpu);
        std::thread::sleep(POLL_INTERVAL);
        gpu = lock();
    }
    match gpu.phase {
        Phase::Loaded => return Err(NOT_INITIALIZED),
        Phase::Exited => return Err(DEINITIALIZED),
        Phase::Initialised => gpu.inject_failure(name)?,
    }
    Ok(gpu)
}

pub fn code(result: Result) -> Code {
    let code = result.err().unwrap_or(0);
    if ![0, NOT_INITIALIZED, NOT_READY].contains(&code) {
        FAILED_CALLS.fetch_add(1, Relaxed);
    }
    code
}

#[unsafe(no_mangle)]
extern "C" fn simFailedCalls() -> u64 {
    FAILED_CALLS.load(Relaxed)
}

/// A driver call that does not block.
pub fn call(name: &str, body: impl FnOnce(&mut Gpu) -> Result) -> Code {
    code(enter(name).and_then(|mut gpu| body(&mut gpu)))
}

/// A driver call that does not block and returns a value.
pub fn query<T>(name: &str, out: Out<T>, body: impl FnOnce(&mut Gpu) -> Result<T>) -> Code {
    call(name, |gpu| {
        out.write(body(gpu)?);
        Ok(())
    })
}

/// Blocks, without the lock, until `moment` or a fault in `context`, and tells which came first.
fn block(mut gpu: MutexGuard<Gpu>, context: Handle, moment: Moment) -> Moment {
    let fault = gpu.contexts.get(context).fault;
    let until = fault.filter(|fault| fault.real < moment.real).unwrap_or(moment);
    drop(gpu);
    until.sleep_until();
    until
}

/// A wait that the host asked for, which moves its virtual clock.
pub fn wait(mut gpu: MutexGuard<Gpu>, context: Handle, moment: Moment) -> Result {
    let began = gpu.now();
    let until = block(gpu, context, moment);
    // Virtual time must not outrun real time, or a stream could be idle on one and busy on the other.
    let waited = until.reading.saturating_sub(began.reading);
    began.after(waited).sleep_until();
    let mut gpu = lock();
    gpu.catch_up(until);
    gpu.check_fault(context)
}

/// Blocks until everything that is queued in `context` has run.
pub fn drain(mut gpu: MutexGuard<Gpu>, context: Handle) {
    let idle = gpu.contexts.get(context).tail;
    block(gpu, context, idle);
}
