//! Programs that go on, or end, while something on the GPU is broken or never finishes.

use std::task::{Context, Waker};

use cudarc::driver::CudaContext;
use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::{FOR_EVER, Gpu, Lane, MS, US, hidden, named, pause, process, start_timing};
use crate::runner::Ending::Exit;
use crate::runner::{Run, Suite};

pub fn add(suite: &mut Suite) {
    let check = |run: &Run| run.counts("named[before]", 1, &[]);
    suite.add("recovery/a-dropped-context-ends", a_dropped_context_ends, check);
    let check = |run: &Run| run.counts("named[hung]", 0, &[(Reason::Unfinished, 1)]);
    suite
        .add("recovery/exit-beside-endless-replays", exit_beside_endless_replays, check)
        .with_unfinished()
        .env("GPU_TIMED_EXIT_WAIT", "200ms")
        .ends(Exit(1))
        .alone();
    let check = |run: &Run| {
        let samples = run.row("on_two_streams").samples;
        run.expect(samples > CALLS * 9 / 10, &format!("most calls to be measured, not {samples}"));
    };
    suite
        .add("recovery/beside-a-persistent-kernel", beside_a_persistent_kernel, check)
        .measuring_all()
        .env("GPU_TIMED_EXIT_WAIT", "200ms")
        .alone();
    let check = |run: &Run| run.counts("serve", 0, &[(Reason::StillRunning, 1)]);
    suite.add("recovery/a-task-that-never-ends", a_task_that_never_ends, check);
}

/// A host recovers from a fault by opening a new context, which must not be the old one.
fn a_dropped_context_ends() {
    let gpu = Gpu::open();
    named("before", &gpu.lane(), US);
    gpu.sync();
    drop(gpu);
    assert!(!crate::host::is_primary_active());
    CudaContext::new(0).unwrap().synchronize().unwrap();
}

fn exit_beside_endless_replays() {
    let gpu = Gpu::open();
    let (moving, stuck) = (gpu.lane(), gpu.lane());
    start_timing();
    let graph = moving.capture(|| named("replayed", &moving, 100 * US));
    named("hung", &stuck, FOR_EVER);
    process::keep_doing(move || {
        moving.replay(&graph, 5);
        moving.sync();
    });
    pause(20 * MS);
    std::process::exit(1);
}

const CALLS: u64 = 20_000;

#[gpu_timed]
fn on_two_streams(first: &Lane, second: &Lane) {
    first.spin(US);
    second.spin(US);
}

fn beside_a_persistent_kernel() {
    let gpu = Gpu::open();
    let (first, second, persistent) = (gpu.lane(), gpu.lane(), gpu.lane());
    hidden("persistent", &persistent, FOR_EVER);
    for _ in 0..CALLS / 100 {
        (0..100).for_each(|_| on_two_streams(&first, &second));
        first.sync();
        second.sync();
        pause(3 * MS);
    }
    // What a running program sees, before the exit takes the records by force.
    let report = gpu_timed::report();
    assert!(report.functions.iter().any(|function| function.samples > CALLS * 9 / 10));
    std::process::exit(0);
}

#[gpu_timed]
async fn serve(lane: &Lane) {
    lane.spin(MS);
    std::future::pending::<()>().await;
}

fn a_task_that_never_ends() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let mut task = Box::pin(serve(&lane));
    assert!(task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    std::mem::forget(task);
}
