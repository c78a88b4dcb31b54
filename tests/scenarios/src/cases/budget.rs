//! Programs that would cost more than the budget if every call were measured.

use std::time::Duration;

use gpu_timed::report::{Function, Reason};

use crate::host::pool::Wait;
use crate::host::{Gpu, Lane, MS, Poller, Rig, US, call, hidden, pause, simulator};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program, check) in [
        ("estimates", estimates as fn(), check_estimates as fn(&Run)),
        ("nested", nested, check_nested),
        ("kernels-of-children", kernels_of_children, check_kernels_of_children),
        ("helpers", helpers, check_helpers),
        ("replays", replays, check_replays),
        ("a-long-call", long_call, check_long_call),
        ("a-late-first-call", late_first_call, check_late_first_call),
        ("after-a-reset", after_a_reset, |run| run.counts("hidden[hot]", 650, &[])),
        ("host-functions", host_functions, check_host_functions),
        ("after-a-sync", after_a_sync, check_after_a_sync),
        ("a-new-stream-after-a-sync", new_stream_after_a_sync, check_after_a_sync),
        ("legacy-barrier", legacy_barrier, |_| ()),
    ] {
        suite.add(format!("budget/{name}"), program, check).alone();
    }
    let check = |run: &Run| run.counts("hidden[hot]", CALLS, &[]);
    suite.add("budget/lifted", || hot(&Gpu::open().lane()), check).env("GPU_TIMED_BUDGET", " Off");
    for (name, beside, restarts) in [
        ("when-idle", Beside::Nothing, true),
        ("never-with-a-graph", Beside::Graph, false),
        ("never-beside-a-poller", Beside::Poller, false),
        ("never-beside-a-running-thread", Beside::Thread, false),
    ] {
        let program = move || restart(beside, restarts);
        let check = |run: &Run| run.measures("call[afterwards]", 1, MS, Slack::Threads);
        suite.add(format!("budget/restart/{name}"), program, check).alone();
    }
}

pub(super) const CALLS: u64 = 30_000;

pub(super) fn hot(lane: &Lane) {
    (0..CALLS).for_each(|_| hidden("hot", lane, 2 * US));
    lane.sync();
}

/// The row has exactly so many calls, of which most were passed over and none lost.
fn is_sampled(run: &Run, name: &str, calls: u64) -> Function {
    let row = run.row(name);
    let passed_over = calls.saturating_sub(row.samples);
    run.counts(name, row.samples, &[(Reason::SampledOut, passed_over)]);
    run.expect(passed_over > calls / 2, &format!("{name} to be sampled"));
    row
}

/// The estimate of the row's total is within a tenth of `truth`, and what each call's markers add.
fn estimates_total(run: &Run, row: &Function, truth: u64) {
    let total = row.gpu_ns.as_ref().map_or(0, |gpu| gpu.total.0 + gpu.passed_over.0);
    let allowed = truth * 9 / 10..truth * 11 / 10 + row.calls * 5 * US;
    run.show(format!("estimate {:.3} of the truth", total as f64 / truth as f64));
    run.expect(allowed.contains(&total), &format!("a total of {truth} ns, not {total}"));
}

/// The cost has a cycle, and triples after the calls that are all measured.
fn length_of(call: u64) -> u64 {
    (if call < CALLS / 10 { 12 } else { 36 } + call % 2 * 4) * US
}

fn estimates() {
    let lane = Gpu::open().lane();
    for call in 0..CALLS {
        hidden("hot", &lane, length_of(call));
        if call % 1_000 == 0 {
            hidden("rare", &lane, 100 * US);
            lane.sync();
        }
    }
    lane.sync();
}

fn check_estimates(run: &Run) {
    let hot = is_sampled(run, "hidden[hot]", CALLS);
    estimates_total(run, &hot, (0..CALLS).map(length_of).sum());
    run.expect(hot.gpu_ns.is_some_and(|gpu| gpu.p50.0 >= 36 * US), "the median of the whole run");
    run.counts("hidden[rare]", CALLS / 1_000, &[]);
    run.says("~ marks an estimate. GPU_TIMED_SAMPLE=1 measures all.");
}

fn nested() {
    let lane = Gpu::open().lane();
    for _ in 0..CALLS / 4 {
        call("step", || {
            lane.spin(60 * US);
            (0..4).for_each(|_| hidden("layer", &lane, 20 * US));
        });
    }
    lane.sync();
}

fn check_nested(run: &Run) {
    estimates_total(run, &is_sampled(run, "call[step]", CALLS / 4), CALLS / 4 * 140 * US);
    estimates_total(run, &is_sampled(run, "hidden[layer]", CALLS), CALLS * 20 * US);
    run.has_paths(&["call[step]", "call[step]/hidden[layer]"]);
    run.expect(run.row("call[step]").busy_ns.is_some(), "a busy time");
    run.says("(self)");
}

/// The step has two streams, so it is timed from records, and takes in those of unmeasured layers.
fn kernels_of_children() {
    let rig = Rig::open();
    for _ in 0..200 {
        call("step", || {
            hidden("side", &rig.side, US);
            (0..300).for_each(|_| hidden("layer", &rig.main, 5 * US));
        });
        rig.gpu.sync();
    }
}

fn check_kernels_of_children(run: &Run) {
    is_sampled(run, "hidden[layer]", 60_000);
    run.equal("the step's own kernels", run.row("call[step]").estimated_kernels.len(), 0);
    run.is_silent_on("spin in call [step]");
}

const STEPS: u64 = 4_000;

/// The calls that are passed over must stay under their caller too.
fn helpers() {
    let rig = Rig::open();
    let items = || (0..8).for_each(|_| hidden("item", &rig.main, 20 * US));
    for _ in 0..STEPS {
        call("step", || {
            rig.main.spin(20 * US);
            rig.delegate(Wait::Futex, items);
        });
    }
    rig.gpu.sync();
}

fn check_helpers(run: &Run) {
    is_sampled(run, "hidden[item]", 8 * STEPS);
    run.equal("steps", run.row("call[step]").calls, STEPS);
    run.reads("call[step]", 180 * US, Slack::Nanos(40 * US));
    run.has_paths(&["call[step]", "call[step]/hidden[item]"]);
}

fn replays() {
    let lane = Gpu::open().lane();
    let graph = lane.capture(|| (0..10).for_each(|_| hidden("layer", &lane, 20 * US)));
    lane.replay(&graph, STEPS);
    lane.sync();
}

fn check_replays(run: &Run) {
    let row = run.row("hidden[layer]");
    let passed_over = 10 * STEPS - row.samples;
    run.counts(
        "hidden[layer]",
        row.samples,
        &[(Reason::Captured, 10), (Reason::SampledOut, passed_over)],
    );
    run.expect(passed_over > 5 * STEPS, "most replays to be passed over");
    estimates_total(run, &row, 10 * STEPS * 20 * US);
}

const LAUNCHES: u64 = 150_000;

/// Its launches stop being traced and watched, and it still reads its whole span.
fn long_call() {
    let lane = Gpu::open().lane();
    call("main", || {
        let taken = simulator::time(|| {
            for _ in 0..LAUNCHES / 500 {
                (0..500).for_each(|_| lane.spin(5 * US));
                lane.sync();
            }
        });
        std::fs::write("taken", taken.to_string()).unwrap();
    });
}

fn check_long_call(run: &Run) {
    run.measures("call[main]", 1, run.file("taken").parse().unwrap_or(0), Slack::Threads);
    run.expect(
        run.row("call[main]").busy_ns.is_none(),
        "no busy time, since records were turned off",
    );
}

/// Nothing has seen the backlog that the call meets.
fn late_first_call() {
    let lane = Gpu::open().lane();
    hot(&lane);
    lane.spin(200 * MS);
    hidden("late", &lane, 5 * MS);
    lane.sync();
}

fn check_late_first_call(run: &Run) {
    run.measures("hidden[late]", 1, 5 * MS, Slack::QueueEmpty);
}

fn after_a_reset() {
    let lane = Gpu::open().lane();
    hot(&lane);
    gpu_timed::reset();
    (0..650).for_each(|_| hidden("hot", &lane, 2 * US));
}

/// The callback's thread is blocked between its calls, which does not make it anybody's caller.
fn host_functions() {
    let lane = Gpu::open().lane();
    for _ in 0..STEPS {
        lane.host_function(0, || call("done", || std::thread::sleep(Duration::from_micros(20))));
        (0..4).for_each(|_| lane.spin(2 * US));
        hidden("hot", &lane, 2 * US);
    }
    lane.sync();
}

fn check_host_functions(run: &Run) {
    run.equal(
        "calls and samples",
        (run.row("call[done]").calls, run.row("call[done]").samples),
        (STEPS, 0),
    );
    run.has_paths(&["call[done]", "hidden[hot]"]);
}

/// The sync shows that the stream is idle, so the call's host work counts and leaves no doubt.
fn after_a_sync() {
    let lane = Gpu::open().lane();
    hot(&lane);
    call("prepares", || {
        pause(3 * MS);
        lane.spin(MS);
    });
}

fn new_stream_after_a_sync() {
    let gpu = Gpu::open();
    let new = gpu.lane();
    hot(&gpu.lane());
    gpu.sync();
    call("prepares", || {
        pause(3 * MS);
        new.spin(MS);
    });
}

fn check_after_a_sync(run: &Run) {
    run.measures("call[prepares]", 1, 4 * MS, Slack::Threads);
}

/// A function that used the legacy stream must not hold up a stream whose work nothing has seen.
fn legacy_barrier() {
    let gpu = Gpu::open();
    hot(&gpu.lane());
    let (legacy, first, second) = (gpu.legacy(), gpu.blocking(), gpu.blocking());
    (0..3).for_each(|_| call("maybe", || legacy.spin(US)));
    gpu.sync();
    let poller = Poller::start(&first);
    call("maybe", || second.spin(US));
    second.sync();
    assert!(!poller.has_given_up(), "an event made one stream wait for the other");
    poller.stop();
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Beside {
    Nothing,
    Graph,
    Poller,
    Thread,
}

/// Records work as before after a restart, and none is tried where it could do harm.
fn restart(beside: Beside, is_expected: bool) {
    let gpu = Gpu::open();
    let (lane, side) = (gpu.lane(), gpu.lane());
    let _graph = (beside == Beside::Graph).then(|| lane.capture(|| lane.spin(US)));
    let poller = (beside == Beside::Poller).then(|| Poller::start(&side));
    let launched = std::sync::Barrier::new(2);
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        if beside == Beside::Thread {
            let (side, launched) = (&side, &launched);
            scope.spawn(move || {
                side.spin(US);
                launched.wait();
                while stopped.try_recv().is_err() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
            launched.wait();
        }
        hot(&lane);
        for _ in 0..60 {
            std::thread::sleep(Duration::from_millis(10));
            call("synced", || {
                lane.spin(US);
                lane.sync();
            });
        }
        let _ = stop.send(());
    });
    if let Some(poller) = poller {
        assert!(!poller.has_given_up(), "the restart waited for the GPU");
        poller.stop();
    }
    simulator::finalizations().inspect(|&count| assert_eq!(count > 0, is_expected, "restarted"));
    gpu.sync();
    call("afterwards", || {
        lane.spin(MS);
        side.spin(MS);
    });
    gpu.sync();
}
