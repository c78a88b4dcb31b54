//! Timing never waits where the host would not.

use std::sync::OnceLock;

use super::{around, around_on, was_called};
use crate::host::process::send;
use crate::host::{Gpu, Lane, MS, Poller, US, hidden, named, named_idle};
use crate::runner::{Ending, Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let check = was_called("named_idle[callback]", 21);
    suite.add("harmless/in-a-host-function", in_host_function, check);
    suite.add("harmless/in-a-host-node", in_host_node, was_called("named_idle[node]", 5));

    let check = |run: &Run| run.measures("hidden[first]", 1, MS, Slack::Nanos(MS));
    suite.add("harmless/polling-at-the-first-call", first_call, check).alone();
    let check = |run: &Run| run.equal("replays", run.row("named[captured]").replay_samples, 3);
    suite.add("harmless/polling-at-the-first-capture", first_capture, check).alone();
    let check = was_called("around[maybe]", 10);
    suite.add("harmless/no-legacy-barrier", no_legacy_barrier, check).alone();

    let check = was_called("named_idle[getter]", 1);
    suite.add("harmless/getter-beside-a-free", || beside_a_free(getters), check).alone();
    let program = || beside_a_free(|_| assert!(!gpu_timed::report().functions.is_empty()));
    suite.add("harmless/report-beside-a-free", program, was_called("named[before]", 3)).alone();
    let scenario = suite.add("harmless/signal-during-a-free", signal, check_ended_at_once);
    scenario.ends(Ending::Signal(libc::SIGINT)).with_unfinished().alone();
    suite.add("harmless/exit-beside-a-kernel", exit, check_ended_at_once).alone();
}

/// The program's very first timed call is in one. Later ones are known to launch at other times.
fn in_host_function() {
    let gpu = Gpu::open();
    let lane: &'static Lane = Box::leak(Box::new(gpu.lane()));
    let callback = || {
        named_idle("callback", lane);
        around("either", || ());
        around_on("either", lane, || ());
    };
    lane.host_function(0, callback);
    lane.sync();
    for _ in 0..20 {
        around("either", || lane.spin(10 * US));
        around_on("either", lane, || {
            lane.spin(10 * US);
            lane.host_function(0, callback);
        });
    }
    lane.sync();
}

fn in_host_node() {
    static LANE: OnceLock<Lane> = OnceLock::new();
    let lane = LANE.get_or_init(|| Gpu::open().lane());
    let graph = lane.capture(|| {
        lane.spin(10 * US);
        lane.host_node(|| named_idle("node", LANE.wait()));
    });
    around("launch", || lane.replay(&graph, 5));
    lane.sync();
}

fn first_call() {
    let gpu = Gpu::open();
    let (lane, poller) = (gpu.lane(), Poller::start(&gpu.lane()));
    hidden("first", &lane, MS);
    lane.sync();
    poller.stop();
}

fn first_capture() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    named("eager", &lane, US);
    let poller = Poller::start(&gpu.lane());
    let graph = lane.capture(|| named("captured", &lane, 100 * US));
    lane.replay(&graph, 3);
    lane.sync();
    poller.stop();
}

/// An event on the legacy stream would make `second` wait for the kernel on `first`.
fn no_legacy_barrier() {
    let gpu = Gpu::open();
    let (legacy, first, second) = (gpu.legacy(), gpu.blocking(), gpu.blocking());
    for _ in 0..8 {
        around("maybe", || legacy.spin(US));
        around_on("maybe", &legacy, || legacy.spin(US));
    }
    gpu.sync();
    let poller = Poller::start(&first);
    around("maybe", || ());
    around_on("maybe", &legacy, || ());
    around("maybe", || second.spin(US));
    second.sync();
    poller.stop();
}

fn getters(lane: &Lane) {
    named_idle("getter", lane);
    around("getter", || ());
}

/// Timed work that has finished but may not have been read, and then an untimed polling kernel.
fn work_then_poll(gpu: &Gpu, lane: &Lane) -> Poller {
    let other = gpu.lane();
    (0..3).for_each(|_| named("before", lane, 100 * US));
    lane.sync();
    Poller::start(&other)
}

fn beside_a_free(action: impl Fn(&Lane)) {
    let gpu = Gpu::open();
    let (lane, memory) = (gpu.lane(), gpu.allocate(4 << 20));
    let poller = work_then_poll(&gpu, &lane);
    let free = poller.hold_up_free(memory);
    action(&lane);
    poller.stop();
    free.join().unwrap();
}

fn signal() {
    let gpu = Gpu::open();
    let (lane, memory) = (gpu.lane(), gpu.allocate(4 << 20));
    let free = work_then_poll(&gpu, &lane).hold_up_free(memory);
    send(libc::SIGINT);
    free.join().unwrap();
    panic!("the signal waited for the free");
}

/// It leaves the context alive, since releasing that waits for the kernel with no timing too.
fn exit() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let graph = lane.capture(|| named("captured", &lane, 100 * US));
    lane.replay(&graph, 3);
    let _poller = work_then_poll(&gpu, &lane);
    std::process::exit(0);
}

/// A wait would last until the kernel gives up after 15 s, or until a time limit of seconds.
fn check_ended_at_once(run: &Run) {
    run.equal("calls", run.row("named[before]").calls, 3);
    let wall = run.report.processes.first().map_or(0, |process| process.wall_ns.0);
    run.show(format!("ended after {} ms", wall / MS));
    run.expect(wall < 4_000 * MS, "no wait at the end");
}
