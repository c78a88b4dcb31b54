//! The simulated driver's own functions.

use std::ffi::{CStr, c_char};
use std::time::Instant;

use cudarc::driver::sys::culib;

/// # Safety
///
/// `F` must be the function's type.
unsafe fn find<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise, and cudarc never unloads the driver.
    unsafe { culib().get::<F>(name.as_bytes()).ok().map(|found| *found) }
}

/// Calls a function that takes a number, if the simulator is in use.
fn tell(name: &str, number: u64) {
    // SAFETY: callers name a function of this type.
    if let Some(function) = unsafe { find::<extern "C" fn(u64)>(name) } {
        function(number);
    }
}

/// Calls a function that gives a number, if the simulator is in use.
fn ask(name: &str) -> Option<u64> {
    // SAFETY: callers name a function of this type.
    unsafe { find::<extern "C" fn() -> u64>(name) }.map(|function| function())
}

/// Tells the simulator, if it is in use, that the host has spent `nanos`.
pub fn pause(nanos: u64) {
    tell("simPause", nanos);
}

/// This thread's virtual clock, or 0 on a real GPU.
pub fn now() -> u64 {
    ask("simNow").unwrap_or(0)
}

/// Tells the simulator that this thread has waited for another, whose clock read `now`.
pub fn catch_up(now: u64) {
    tell("simCatchUp", now);
}

pub(super) fn next_host_function_takes(nanos: u64) {
    tell("simNextHostFunctionTakes", nanos);
}

/// Makes one in `one_in` of the driver calls in `names` fail. Zero ends that.
pub fn fail_calls(names: &CStr, one_in: u32, seed: u64) {
    // SAFETY: this is its type.
    let fail = unsafe { find::<extern "C" fn(*const c_char, u32, u64)>("simFailCalls") };
    fail.expect("the simulator")(names.as_ptr(), one_in, seed);
}

/// How many driver objects exist, if the simulator is in use.
pub fn live_objects() -> Option<usize> {
    // SAFETY: this is its type.
    unsafe { find::<extern "C" fn() -> usize>("simLiveObjects") }.map(|count| count())
}

/// How many events anybody has recorded.
pub fn events_recorded() -> u64 {
    ask("simEventsRecorded").expect("the simulator")
}

/// How often `cuEventElapsedTime` has said "not ready", which compute-sanitizer calls an error.
pub fn early_readings() -> u64 {
    ask("simEarlyReadings").expect("the simulator")
}

/// How many driver calls have failed since `cuInit`, each of which compute-sanitizer reports.
pub fn failed_calls() -> u64 {
    ask("simFailedCalls").expect("the simulator")
}

/// How often records have been turned on.
pub fn tracing_turns() -> u64 {
    ask("simTracingTurns").expect("the simulator")
}

/// How often CUPTI has been finalized, if the simulator is in use.
pub fn finalizations() -> Option<u64> {
    ask("simFinalizations")
}

/// How many driver calls have had a callback, if the simulator is in use.
pub fn calls_heard() -> Option<u64> {
    ask("simCallsHeard")
}

/// Whether a thread waits in `cuMemFree`, if the simulator is in use.
pub fn is_freeing() -> Option<bool> {
    ask("simWaitingFrees").map(|threads| threads > 0)
}

/// How long `work` takes: by this thread's virtual clock, or on a GPU by the real one.
pub fn time(work: impl FnOnce()) -> u64 {
    let (began, really_began) = (ask("simNow"), Instant::now());
    work();
    began.map_or(really_began.elapsed().as_nanos() as u64, |began| now() - began)
}

fn command(name: &str) {
    // SAFETY: callers name a function of this type.
    unsafe { find::<extern "C" fn()>(name) }.expect("the simulator")();
}

/// CUPTI meets a fatal error, says so, and detaches itself.
pub fn fail_cupti() {
    command("simFailCupti");
}

/// Another profiler takes CUPTI's records from now on.
pub fn replace_buffers() {
    command("simReplaceBuffers");
}

/// Another profiler has records count its own ticks from now on.
pub fn replace_timestamps() {
    command("simReplaceTimestamps");
}
