//! Captures that other streams, threads and calls get mixed up in.

use std::sync::Barrier;

use cudarc::driver::CudaEvent;
use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::{CAPTURE_MODES, Gpu, Lane, MS, US, hidden, named_idle, start_timing};
use crate::runner::{Run, Slack, Suite};

const REPLAYS: u64 = 10;

pub fn add(suite: &mut Suite) {
    let check = |run: &Run| run.measures_replays("on_the_side", REPLAYS, MS);
    suite.add("captures/joined-by-an-inner-event", joined_by_an_inner_event, check);
    let check = |run: &Run| run.measures("hidden[bystander]", 8, MS, Slack::QueueEmpty);
    suite.add("captures/on-another-thread", on_another_thread, check);
    let check = |run: &Run| run.counts("getter", 0, &[(Reason::NoGpuWork, 101)]);
    suite.add("captures/getters", getters, check);
    let check = |run: &Run| run.counts("capture_and_replay", 1, &[]);
    suite.add("captures/forked-inside-a-call", forked_inside_a_call, check);
    let check = |run: &Run| run.counts("hidden[eager]", 1, &[]);
    suite.add("captures/eager-work-beside-one", eager_work_beside_one, check);
    let check = |run: &Run| {
        run.counts("forks_its_stream", 2 * REPLAYS, &[(Reason::Captured, 2)]);
        run.reads("forks_its_stream", MS, Slack::QueueEmpty);
    };
    suite.add("captures/forking-the-named-stream", forking_the_named_stream, check);
}

impl Run {
    fn measures_replays(&self, name: &str, replays: u64, truth: u64) {
        self.counts(name, replays, &[(Reason::Captured, 1)]);
        self.reads(name, truth, Slack::QueueEmpty);
    }
}

#[gpu_timed(stream = side.stream)]
fn on_the_side(side: &Lane) -> CudaEvent {
    side.spin(MS);
    side.stream.record_event(None).unwrap()
}

fn joined_by_an_inner_event() {
    let gpu = Gpu::open();
    let (main, side) = (gpu.lane(), gpu.lane());
    start_timing();
    let graph = main.capture(|| {
        main.spin(US);
        side.wait_for(&main);
        main.stream.wait(&on_the_side(&side)).unwrap();
        named_idle("after the join", &side);
    });
    main.replay(&graph, REPLAYS);
    gpu.sync();
}

/// The bystander has settled on the stream that the other thread then captures.
fn on_another_thread() {
    let gpu = Gpu::open();
    let (first, second) = (gpu.lane(), gpu.lane());
    (0..5).for_each(|_| hidden("bystander", &first, MS));
    gpu.sync();
    let turn = Barrier::new(2);
    std::thread::scope(|scope| {
        let capture = scope.spawn(|| {
            first.try_capture(CAPTURE_MODES[1], || {
                first.spin(US);
                turn.wait();
                turn.wait();
            })
        });
        turn.wait();
        (0..3).for_each(|_| hidden("bystander", &second, MS));
        turn.wait();
        assert_eq!(capture.join().unwrap().unwrap().nodes(), 1);
    });
    gpu.sync();
}

#[gpu_timed]
fn getter() {}

fn getters() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    getter();
    let graph = lane.capture(|| {
        lane.spin(US);
        (0..100).for_each(|_| getter());
    });
    assert_eq!(graph.nodes(), 1);
}

#[gpu_timed]
fn capture_and_replay(main: &Lane, side: &Lane) {
    let graph = main.capture(|| {
        main.spin(MS);
        side.wait_for(main);
        side.spin(MS);
        main.wait_for(side);
    });
    main.replay(&graph, 3);
    main.sync();
}

fn forked_inside_a_call() {
    let gpu = Gpu::open();
    capture_and_replay(&gpu.lane(), &gpu.lane());
}

fn eager_work_beside_one() {
    let gpu = Gpu::open();
    let (captured, eager) = (gpu.lane(), gpu.lane());
    start_timing();
    let graph = captured.capture(|| {
        captured.spin(US);
        hidden("eager", &eager, US);
    });
    captured.replay(&graph, REPLAYS);
    gpu.sync();
}

#[gpu_timed(stream = side.stream)]
fn forks_its_stream(main: &Lane, side: &Lane) {
    side.wait_for(main);
    side.spin(MS);
    main.wait_for(side);
}

/// Timing only the second call would give half the true total.
fn forking_the_named_stream() {
    let gpu = Gpu::open();
    let (main, side) = (gpu.lane(), gpu.lane());
    start_timing();
    let graph = main.capture(|| (0..2).for_each(|_| forks_its_stream(&main, &side)));
    main.replay(&graph, REPLAYS);
    gpu.sync();
}
