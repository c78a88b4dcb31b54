//! What is turned off once a program is over the budget, and that nothing is harmed or misread by it.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use gpu_timed::report::Function;

use super::budget::{CALLS, hot};
use crate::host::{Chain, Gpu, Lane, MS, Poller, US, call, hidden, simulator};
use crate::runner::{Run, Slack, Suite};

const THREADS: usize = 3;

pub fn add(suite: &mut Suite) {
    let check = |run: &Run| run.measures("call[afterwards]", 1, 2 * MS, Slack::Threads);
    // A loaded machine stretches the wall time, and so would leave no long gap under the default.
    let scenario = suite.add("savings/no-callbacks-between-samples", between_samples, check);
    scenario.alone().env("GPU_TIMED_BUDGET", "0.1%");
    suite.add("savings/no-callbacks-outside-calls", outside_calls, check).alone();
    let check =
        |run: &Run| run.measures("call[afterwards]", THREADS as u64, 2 * MS, Slack::Threads);
    suite.add("savings/threads-that-come-and-go", among_threads, check).alone().with_lower_bounds();
    let check = |run: &Run| run.equal("calls", run.row("call[getter]").calls, 1);
    suite.add("savings/getter-beside-a-free", getter_beside_a_free, check).alone();

    let check = |run: &Run| run.expect(run.row("call[link]").event_samples > 0, "events");
    suite
        .add("savings/dependent-launches/host-bound", host_bound_chain, check)
        .alone()
        .with_lower_bounds();
    let check = |run: &Run| {
        let Function { event_samples, record_samples, .. } = run.row("call[link]");
        run.expect(record_samples > 2 * event_samples, &format!("few events, not {event_samples}"));
    };
    suite
        .add("savings/dependent-launches/gpu-bound", gpu_bound_chain, check)
        .alone()
        .with_lower_bounds();
}

/// A first call, whose launches must each be matched with their own record.
fn afterwards(lane: &Lane) {
    call("afterwards", || (0..20).for_each(|_| lane.spin(100 * US)));
    lane.sync();
}

fn is_mostly_unheard(launch: impl Fn(&Lane)) {
    let lane = Gpu::open().lane();
    hot(&lane);
    let before = simulator::calls_heard();
    for _ in 0..CALLS {
        // A real launch takes about this long.
        let began = Instant::now();
        launch(&lane);
        while began.elapsed() < Duration::from_micros(4) {}
    }
    lane.sync();
    if let Some((before, after)) = before.zip(simulator::calls_heard()) {
        assert!(after - before < CALLS / 4, "{} launches had a callback", after - before);
    }
    afterwards(&lane);
}

fn between_samples() {
    is_mostly_unheard(|lane| hidden("hot", lane, 2 * US));
}

fn outside_calls() {
    is_mostly_unheard(|lane| lane.spin(US));
}

/// Each is often blocked, and so lets another turn callbacks off just as it wakes.
fn among_threads() {
    let (gpu, all_done) = (Gpu::open(), Barrier::new(THREADS));
    let turn = std::sync::Mutex::new(());
    hot(&gpu.lane());
    let work = |seed| {
        let (lane, mut random, began) =
            (gpu.lane(), fastrand::Rng::with_seed(seed), Instant::now());
        while began.elapsed() < Duration::from_secs(1) {
            (0..random.u32(1..200)).for_each(|_| hidden("burst", &lane, US));
            std::thread::sleep(Duration::from_micros(random.u64(..1_500)));
        }
        all_done.wait();
        let _turn = turn.lock();
        gpu.sync();
        afterwards(&lane);
    };
    std::thread::scope(|scope| {
        for seed in 0..THREADS as u64 {
            scope.spawn(move || work(seed));
        }
    });
}

/// Turning callbacks on must not wait for the driver.
fn getter_beside_a_free() {
    let gpu = Gpu::open();
    let (lane, side, memory) = (gpu.lane(), gpu.lane(), gpu.allocate(4 << 20));
    hot(&lane);
    let poller = Poller::start(&side);
    (0..500).for_each(|_| lane.spin(US));
    let free = poller.hold_up_free(memory);
    call("getter", || ());
    poller.stop();
    free.join().unwrap();
}

/// As cuBLAS launches its kernels on Hopper, while tokens are decoded.
fn host_bound_chain() {
    let (chain, began) = (Chain::on(Gpu::open().lane()), Instant::now());
    while began.elapsed() < Duration::from_secs(2) {
        (0..100).for_each(|_| call("link", || chain.link(US / 4)));
        chain.lane.sync();
    }
}

/// It follows a host-bound phase, so its first links get events.
fn gpu_bound_chain() {
    let chain = Chain::on(Gpu::open().lane());
    (0..3).for_each(|_| hot(&chain.lane));
    for _ in 0..40 {
        (0..10).for_each(|_| call("link", || chain.link(2 * MS)));
        chain.lane.sync();
    }
}
