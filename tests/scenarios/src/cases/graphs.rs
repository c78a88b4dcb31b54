//! Timed functions that are captured into CUDA graphs.

use std::sync::Mutex;

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::process::{keep_doing, resident_mb};
use crate::host::{Gpu, Graph, Lane, MS, US, hidden, named, pause, simulator, start_timing};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let scenario = suite.add("graphs/replays", replays, check_replays);
    scenario.alone().measuring_all();
    let scenario = suite.add("graphs/shapes", shapes, check_shapes);
    scenario.alone();
    suite.add("graphs/first-call-unnamed", first_unnamed, check_first);
    suite.add("graphs/recapture", recapture, check_recapture).measuring_all();
    suite.add("graphs/resets-and-exit", resets, check_resets);
    let scenario = suite.add("graphs/replaying-at-exit", at_exit, check_at_exit);
    scenario.simulated();
    let scenario = suite.add("graphs/left-alone", left_alone, check_left_alone);
    scenario.env("GPU_TIMED_GRAPHS", " Off");
    suite.add("graphs/unwatched", launcher_only, check_launcher_only).env("GPU_TIMED_WATCH", "0");
}

const REPLAY: Slack = Slack::Nanos(3 * US);

/// The row has one sample for each replay, and each reads `truth`.
fn replayed(run: &Run, name: &str, captures: u64, replays: u64, truth: u64, slack: Slack) {
    run.counts(name, replays, &[(Reason::Captured, captures)]);
    run.equal(name, run.row(name).replay_samples, replays);
    run.reads(name, truth, slack);
}

#[gpu_timed(stream = lane.stream)]
fn compute(lane: &Lane, cell: u64) {
    lane.fold(cell, 1);
    hidden("20us", lane, 20 * US);
    lane.fold(cell, 2);
}

/// Its very first timed call is in the capture.
fn replays() {
    let gpu = Gpu::open();
    let (lane, cell) = (gpu.lane(), gpu.allocate(8));
    lane.zero(cell, 8);
    let graph = lane.capture(|| compute(&lane, cell));
    lane.replay(&graph, 10_000);
    let fold = |sum: u64, value| sum.wrapping_mul(3).wrapping_add(value);
    let expected = (0..10_000).fold(0, |sum, _| fold(fold(sum, 1), 2));
    assert_eq!(lane.read(cell), expected);
}

fn check_replays(run: &Run) {
    replayed(run, "hidden[20us]", 1, 10_000, 20 * US, REPLAY);
    replayed(run, "compute", 1, 10_000, 20 * US, Slack::Nanos(15 * US));
    run.equal("tree", run.paths().join(" "), "compute compute/hidden[20us]".into());
}

#[gpu_timed(warmup = 5, stream = lane.stream)]
fn warms_up(lane: &Lane) {
    hidden("in warm-up", lane, 100 * US);
}

#[gpu_timed(stream = lane.stream)]
fn branches(lane: &Lane, side: &Lane) {
    side.wait_for(lane);
    named("branch", side, MS);
    lane.spin(100 * US);
    lane.wait_for(side);
}

fn shapes() {
    let gpu = Gpu::open();
    let (lane, other) = (gpu.lane(), gpu.lane());
    start_timing();
    let play = |graph: &Graph| {
        lane.replay(graph, 20);
        lane.sync();
    };
    play(&lane.capture(|| hidden("unnamed", &lane, 100 * US)));
    play(&lane.capture(|| warms_up(&lane)));
    play(&lane.capture(|| branches(&lane, &other)));
    play(&lane.capture(|| (0..3).for_each(|_| named("thrice", &lane, 100 * US))));

    let left = lane.capture(|| named("left", &lane, 300 * US));
    let right = lane.capture(|| named("right", &lane, 700 * US));
    for _ in 0..20 {
        lane.replay(&left, 1);
        other.replay(&right, 1);
    }
    gpu.sync();

    // Eager calls between two captures change what is known of a function, but not its shape.
    for step in [named, hidden] {
        let graph = lane.capture(|| step("updated", &lane, 10 * MS));
        (0..10).for_each(|_| step("updated", &lane, MS));
        let shorter = lane.capture(|| step("updated", &lane, MS));
        graph.update(&shorter).expect("the same shape");
        drop(shorter);
        play(&graph);
    }

    let graph = lane.capture(|| named("overlapping", &lane, 4 * MS));
    let twin = graph.twin();
    lane.replay(&graph, 1);
    for _ in 0..3 {
        gpu.sync();
        other.spin(MS);
        lane.replay(&graph, 1);
        other.replay(&twin, 1);
    }
    gpu.sync();
}

fn check_shapes(run: &Run) {
    replayed(run, "named[thrice]", 3, 60, 100 * US, REPLAY);
    replayed(run, "named[left]", 1, 20, 300 * US, REPLAY);
    replayed(run, "named[right]", 1, 20, 700 * US, REPLAY);
    replayed(run, "named[branch]", 1, 20, MS, REPLAY);
    replayed(run, "branches", 1, 20, MS, Slack::Nanos(15 * US));
    for name in ["warms_up", "hidden[in warm-up]"] {
        replayed(run, name, 1, 15, 100 * US, Slack::Nanos(8 * US));
        run.equal(name, run.row(name).warmup_calls, 5);
    }
    replayed(run, "hidden[unnamed]", 1, 20, 100 * US, REPLAY);
    for name in ["named[updated]", "hidden[updated]"] {
        run.counts(name, 30, &[(Reason::Captured, 2)]);
        run.reads(name, MS, Slack::QueueEmpty);
    }
    replayed(run, "named[overlapping]", 1, 7, 4 * MS, REPLAY);
    run.stays_under("named[overlapping]", 4500 * US);
}

fn first_unnamed() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let capture = || lane.capture(|| hidden("first", &lane, 100 * US));
    let graph = capture();
    graph.update(&capture()).expect("the same shape");
    lane.replay(&graph, 10);
    lane.sync();
}

fn check_first(run: &Run) {
    replayed(run, "hidden[first]", 2, 10, 100 * US, REPLAY);
}

const RECAPTURES: u64 = 4_000;
const CALLS_PER_CAPTURE: u64 = 10;

fn recapture() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let half = || {
        for _ in 0..RECAPTURES / 2 {
            let step = |_| named("again", &lane, 2 * US);
            lane.replay(&lane.capture(|| (0..CALLS_PER_CAPTURE).for_each(step)), 1);
        }
        lane.sync();
        let _ = gpu_timed::report();
        (resident_mb(), simulator::live_objects())
    };
    let (before, after) = (half(), half());
    println!("grew {:.2} MB", after.0 - before.0);
    assert!(after.0 - before.0 < 4.0);
    assert_eq!(before.1, after.1, "driver objects");
}

fn check_recapture(run: &Run) {
    let calls = RECAPTURES * CALLS_PER_CAPTURE;
    replayed(run, "named[again]", calls, calls, 2 * US, REPLAY);
}

fn resets() {
    static LATE: Mutex<Option<(Lane, Graph)>> = Mutex::new(None);
    extern "C" fn replay_after_the_summary() {
        let (lane, graph) = LATE.lock().unwrap().take().unwrap();
        lane.replay(&graph, 1_000);
        lane.sync();
    }
    let gpu = Gpu::open();
    // SAFETY: the hook is a plain function.
    unsafe { libc::atexit(replay_after_the_summary) };

    let lane = gpu.lane();
    let graph = lane.capture(|| named("old context", &lane, 100 * US));
    lane.replay(&graph, 10);
    drop(graph);
    let gpu = gpu.reset([lane]);

    let lane = gpu.lane();
    let graph = lane.capture(|| named("kept", &lane, 100 * US));
    lane.replay(&graph, 10);
    lane.sync();
    gpu_timed::reset();
    lane.replay(&graph, 7);
    *LATE.lock().unwrap() = Some((lane, graph));
}

fn check_resets(run: &Run) {
    run.measures("named[kept]", 7, 100 * US, REPLAY);
}

fn at_exit() {
    let lane = Gpu::open().lane();
    let graph = lane.capture(|| named("endless", &lane, 100 * US));
    lane.replay(&graph, 10);
    keep_doing(move || {
        lane.replay(&graph, 5);
        lane.sync();
    });
    pause(20 * MS);
}

fn check_at_exit(run: &Run) {
    run.expect(run.row("named[endless]").samples >= 10, "the replays");
    run.reads("named[endless]", 100 * US, REPLAY);
}

fn left_alone() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let graph = lane.capture(|| {
        named("alone", &lane, US);
        hidden("alone", &lane, US);
    });
    assert_eq!(graph.nodes(), 2);
    lane.replay(&graph, 10);
    lane.sync();
}

fn check_left_alone(run: &Run) {
    run.counts("named[alone]", 0, &[(Reason::Captured, 1)]);
    run.counts("hidden[alone]", 0, &[(Reason::Captured, 1)]);
}

#[gpu_timed(stream = lane.stream)]
fn launches(lane: &Lane, graph: &Graph) {
    lane.replay(graph, 1);
}

fn launcher_only() {
    let lane = Gpu::open().lane();
    let graph = lane.capture(|| named("captured", &lane, MS));
    assert_eq!(graph.nodes(), 1);
    (0..10).for_each(|_| launches(&lane, &graph));
    lane.sync();
}

fn check_launcher_only(run: &Run) {
    run.counts("named[captured]", 0, &[(Reason::Captured, 1)]);
    run.measures("launches", 10, MS, Slack::QueueEmpty);
}
