//! Captures, lost contexts, kernel faults and driver errors, with samples pending.

use std::ffi::CStr;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use gpu_timed::report::{Reason, Topic};
use gpu_timed::scope;

use crate::host::{
    CAPTURE_MODES, Gpu, Lane, MS, US, current_context, hidden, is_primary_active, named,
    named_idle, on_threads, pause, simulator, soon,
};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program, check) in [
        ("captures", captures as fn(), check_captures as fn(&Run)),
        ("context-reset", reset, check_resumes),
        ("context-destroyed", destroyed, check_resumes),
        ("context-let-go", let_go, check_let_go),
    ] {
        let scenario = suite.add(format!("faults/{name}"), program, check);
        scenario.also_unwatched();
    }
    let scenario = suite.add("faults/kernel", kernel_fault, check_kernel_fault);
    scenario.also_unwatched().with_notes();
    let scenario = suite.add("faults/driver-errors", driver_errors, check_driver_errors);
    scenario.also_unwatched().simulated().with_notes();
}

/// One for each mode, kind of stream and thread.
const CAPTURES: u64 = 12;

fn captures() {
    let gpu = Gpu::open();
    let (legacy, side, cell) = (gpu.legacy(), gpu.lane(), gpu.allocate(8));
    let meanwhile = || {
        named("meanwhile", &side, MS);
        // An event on the legacy stream would destroy the capture of a blocking one.
        named_idle("legacy", &legacy);
        pause(15 * MS);
        let _ = gpu_timed::report();
        named("meanwhile", &side, MS);
    };
    for (mode, lane) in
        CAPTURE_MODES.into_iter().flat_map(|mode| [(mode, gpu.lane()), (mode, gpu.blocking())])
    {
        for is_this_thread in [true, false] {
            lane.zero(cell, 8);
            (0..3).for_each(|_| named("pending", &legacy, 2 * MS));
            let graph = lane.try_capture(mode, || {
                lane.fold(cell, 1);
                if is_this_thread {
                    meanwhile();
                } else {
                    on_threads(1, |_| meanwhile());
                }
                lane.fold(cell, 2);
            });
            let graph = graph.unwrap_or_else(|error| panic!("{mode:?}: {error:?}"));
            assert_eq!(graph.nodes(), 2);
            lane.replay(&graph, 2);
            assert_eq!(lane.read(cell), 50);
        }
    }
}

fn check_captures(run: &Run) {
    run.measures("named[pending]", 3 * CAPTURES, 2 * MS, Slack::QueueEmpty);
    run.measures("named[meanwhile]", 2 * CAPTURES, MS, Slack::QueueEmpty);
    run.equal("calls", run.row("named_idle[legacy]").calls, CAPTURES);
}

fn five_calls(label: &str, lane: &Lane) {
    for _ in 0..5 {
        named(label, lane, 3 * MS);
        hidden(label, lane, 3 * MS);
    }
}

/// Leaves five calls of each kind read, and five whose work is still queued.
fn five_read_and_five_pending(lane: &Lane) {
    five_calls("read", lane);
    lane.sync();
    let _ = gpu_timed::report();
    five_calls("pending", lane);
}

fn reset() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    five_read_and_five_pending(&lane);
    let gpu = gpu.reset([lane]);
    let legacy = gpu.legacy();
    five_read_and_five_pending(&legacy);
    let gpu = {
        let _scope = scope!("across", stream = legacy.stream);
        legacy.spin(MS);
        gpu.reset([])
    };
    five_calls("after", &gpu.legacy());
}

fn destroyed() {
    let gpu = Gpu::open_separate();
    five_read_and_five_pending(&gpu.lane());
    drop(gpu);
    {
        let gpu = Gpu::open_separate();
        five_read_and_five_pending(&gpu.legacy());
        let _scope = scope!("across", stream = gpu_timed::RawStream::LEGACY);
        gpu.legacy().spin(MS);
        drop(gpu);
    }
    five_calls("after", &Gpu::open().legacy());
}

fn check_resumes(run: &Run) {
    run.measures("named[read]", 10, 3 * MS, Slack::QueueEmpty);
    run.measures("named[after]", 5, 3 * MS, Slack::QueueEmpty);
    if run.is_watched {
        for name in ["named[pending]", "hidden[read]", "hidden[pending]"] {
            run.measures(name, 10, 3 * MS, Slack::QueueEmpty);
        }
        run.measures("hidden[after]", 5, 3 * MS, Slack::QueueEmpty);
        run.counts("across", 1, &[]);
        let across = run.row("across").gpu_ns.map_or(0, |gpu| gpu.min.0);
        run.expect(across >= MS - US, "a scope across the teardown to hold its kernel");
        return;
    }
    run.counts("across", 0, &[(Reason::ContextDestroyed, 1)]);
    // Nothing warns of the teardown, so each pending call is either read in time or lost to it.
    let samples = run.row("named[pending]").samples.min(10);
    let lost = [(Reason::ContextDestroyed, 10 - samples)];
    run.counts("named[pending]", samples, if samples < 10 { &lost } else { &[] });
    if samples > 0 {
        run.reads("named[pending]", 3 * MS, Slack::QueueEmpty);
    }
}

fn let_go() {
    for _ in 0..2 {
        let gpu = Gpu::open();
        let lane = gpu.lane();
        let graph = lane.capture(|| named("graph", &lane, MS));
        lane.replay(&graph, 3);
        five_calls("pending", &lane);
        drop((graph, lane, gpu));
        let dropped = std::time::Instant::now();
        assert!(soon(5, || !is_primary_active()), "the context is kept");
        println!("let go after {} ms", dropped.elapsed().as_millis());
    }
    // With no context left, nothing may bring one back.
    let _ = gpu_timed::report();
    drop(scope!("no context", stream = gpu_timed::RawStream::LEGACY));
    assert!(!is_primary_active());
}

fn check_let_go(run: &Run) {
    run.measures("named[pending]", 10, 3 * MS, Slack::QueueEmpty);
    run.counts("named[graph]", if run.is_watched { 6 } else { 0 }, &[(Reason::Captured, 2)]);
    run.equal("samples", run.row("no context").samples, 0);
}

fn kernel_fault() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    five_calls("before", &lane);
    lane.sync();
    // No report() here: the runtime must read finished calls by itself.
    pause(500 * MS);

    let stored = DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    gpu.context.record_err::<()>(Err(stored));
    named_idle("stored error", &lane);
    assert_eq!(gpu.context.check_err(), Err(stored));

    {
        let _scope = scope!("faults", stream = lane.stream);
        lane.fault();
    }
    let fault = Err(DriverError(CUresult::CUDA_ERROR_LAUNCH_FAILED));
    assert_eq!(lane.stream.synchronize(), fault);
    named_idle("afterwards", &lane);
    assert_eq!(lane.stream.synchronize(), fault);
}

fn check_kernel_fault(run: &Run) {
    run.measures("named[before]", 5, 3 * MS, Slack::QueueEmpty);
    if run.is_watched {
        run.measures("hidden[before]", 5, 3 * MS, Slack::QueueEmpty);
    }
    run.counts("faults", 0, &[(Reason::DriverError, 1)]);
    let afterwards = run.row("named_idle[afterwards]");
    run.equal("calls and samples", [afterwards.calls, afterwards.samples], [1, 0]);
    run.says("LAUNCH_FAILED");
}

/// The runtime's calls that can fail. The first is needed only at the start.
pub const RUNTIME_CALLS: &CStr = c"cuEventCreate cuEventRecord cuEventElapsedTime cuStreamGetCtx \
    cuStreamGetId cuStreamIsCapturing cuCtxGetDevice cuCtxPushCurrent cuDeviceGetName \
    cuDevicePrimaryCtxRetain cuModuleLoadData cuMemHostRegister";

fn each_runtime_call() -> impl Iterator<Item = &'static str> {
    RUNTIME_CALLS.to_str().unwrap().split_whitespace()
}

fn driver_errors() {
    let gpu = Gpu::open();
    for name in each_runtime_call() {
        let (lane, context) = (gpu.lane(), current_context());
        simulator::fail_calls(&std::ffi::CString::new(name).unwrap(), 1, 0);
        (0..5).for_each(|_| named(name, &lane, 200 * US));
        assert_eq!(current_context(), context, "after {name} failed");
        lane.sync();
        let _ = gpu_timed::report();
        simulator::fail_calls(c"", 0, 0);
    }
    five_calls("after", &gpu.lane());
}

fn check_driver_errors(run: &Run) {
    for name in each_runtime_call() {
        let name = format!("named[{name}]");
        let row = run.row(&name);
        let lost = row.unmeasured.get(&Reason::DriverError).unwrap_or(&0);
        run.equal(&format!("{name}: samples and driver errors"), row.samples + lost, 5);
        if row.samples > 0 {
            run.reads(&name, 200 * US, Slack::QueueEmpty);
        }
    }
    run.expect(run.row("named[cuEventRecord]").event_samples == 0, "errors");
    run.measures("named[after]", 5, 3 * MS, Slack::QueueEmpty);
    run.expect(run.topics().contains(&Topic::DriverError), "a note");
    run.says("OUT_OF_MEMORY");
}
