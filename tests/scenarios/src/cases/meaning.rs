//! `gpu` means the same from events and from records, on one stream or several.

use gpu_timed::gpu_timed;

use crate::host::{Lane, MS, Rig, US, call, hidden, pause, start_timing};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program, check) in [
        ("prefetch", prefetch as fn(), check_prefetch as fn(&Run)),
        ("several-streams", several_streams, check_several_streams),
        ("beside-the-named-stream", beside_the_named_stream, check_beside),
        ("host-tail", host_tail, check_host_tail),
        ("rare-stream", rare_stream, check_rare_stream),
        ("stream-pool", stream_pool, check_stream_pool),
        ("behind-a-backlog", behind_a_backlog, check_behind_a_backlog),
    ] {
        suite.add(format!("meaning/{name}"), program, check).alone();
        let scenario = suite.add(format!("meaning/{name}/traced"), program, check);
        scenario.alone().env("GPU_TIMED_KERNELS", "1");
    }
}

const CALLS: u64 = 9;

/// Nothing syncs, so the copies run far ahead of the kernels.
fn prefetch() {
    const BYTES: usize = 64 << 10;
    let rig = Rig::open();
    let (to, from) = (rig.gpu.allocate(BYTES), rig.gpu.allocate(BYTES));
    for _ in 0..3 * CALLS {
        call("step", || {
            rig.side.copy(to, from, BYTES);
            rig.main.spin(2 * MS);
        });
    }
    rig.gpu.sync();
}

fn check_prefetch(run: &Run) {
    run.measures("call[step]", 3 * CALLS, 2 * MS, Slack::QueueEmpty);
}

fn several_streams() {
    let rig = Rig::open();
    let both = || {
        rig.main.spin(3 * MS);
        rig.side.spin(2 * MS);
    };
    rig.repeat(CALLS, || call("together", both));
    rig.repeat(CALLS, || {
        call("in turn", || {
            rig.main.spin(3 * MS);
            rig.side.wait_for(&rig.main);
            rig.side.spin(2 * MS);
        });
    });
    // The second stream's kernel ends long before the first stream gets to this call.
    rig.repeat(CALLS, || {
        hidden("backlog", &rig.main, 8 * MS);
        call("apart", both);
    });
}

fn check_several_streams(run: &Run) {
    for (name, millis) in [("together", 3), ("in turn", 5), ("apart", 5)] {
        run.measures(&format!("call[{name}]"), CALLS, millis * MS, Slack::QueueEmpty);
    }
}

#[gpu_timed(stream = named.stream)]
fn mostly_elsewhere(named: &Lane, other: &Lane) {
    named.spin(US);
    other.spin(2 * MS);
}

fn beside_the_named_stream() {
    let rig = Rig::open();
    rig.repeat(CALLS, || mostly_elsewhere(&rig.main, &rig.side));
}

fn check_beside(run: &Run) {
    run.measures("mostly_elsewhere", CALLS, 2 * MS, Slack::QueueEmpty);
}

/// An event at the end of the body is reached only when the host gets there.
fn host_tail() {
    let rig = Rig::open();
    let body = || {
        rig.main.spin(100 * US);
        pause(4 * MS);
    };
    rig.repeat(CALLS, || call("alone", body));
    rig.repeat(CALLS, || {
        call("parent", || {
            rig.side.spin(10 * US);
            call("child", body);
        });
    });
}

fn check_host_tail(run: &Run) {
    let names = ["call[alone]", "call[parent]", "call[child]"];
    for name in names {
        run.measures(name, CALLS, 4 * MS, Slack::Threads);
    }
    let [_, parent, child] = names.map(|name| run.row(name).gpu_ns.map(|gpu| gpu.total));
    run.expect(parent >= child, &format!("the parent's {parent:?} to cover {child:?}"));
}

const RARE_CALLS: u64 = 4;
const USUAL_CALLS: u64 = 49;

/// Losing the rare calls would lose most of the total.
fn rare_stream() {
    let rig = Rig::open();
    for _ in 0..RARE_CALLS {
        rig.repeat(USUAL_CALLS, || hidden("mixed", &rig.main, 200 * US));
        rig.repeat(1, || hidden("mixed", &rig.side, 30 * MS));
    }
}

fn check_rare_stream(run: &Run) {
    let calls = RARE_CALLS * (USUAL_CALLS + 1);
    run.counts("hidden[mixed]", calls, &[]);
    let truth = RARE_CALLS * (USUAL_CALLS * 200 * US + 30 * MS);
    let total = run.row("hidden[mixed]").gpu_ns.map_or(0, |gpu| gpu.total.0);
    let is_right = (truth - truth / 100..truth + truth / 20).contains(&total);
    run.expect(is_right, &format!("a total of {truth} ns, not {total}"));
    run.is_silent_on("stream =");
}

/// Each call takes the next stream of a pool, and may end in a host function that wakes a task.
fn stream_pool() {
    let rig = Rig::open();
    for lane in rig.lanes.iter().cycle().take(CALLS as usize) {
        rig.repeat(1, || hidden("plain", lane, 4 * MS));
        rig.repeat(1, || {
            call("wakes", || {
                lane.spin(4 * MS);
                lane.host_function(0, || ());
                lane.sync();
            });
        });
    }
}

fn check_stream_pool(run: &Run) {
    run.measures("hidden[plain]", CALLS, 4 * MS, Slack::QueueEmpty);
    run.measures("call[wakes]", CALLS, 4 * MS, Slack::Threads);
}

/// The backlog is no timed call's, so nothing need have traced it.
fn behind_a_backlog() {
    let rig = Rig::open();
    start_timing();
    rig.repeat(CALLS, || {
        rig.main.spin(8 * MS);
        hidden("queued", &rig.main, 2 * MS);
    });
    // The host's work is hidden behind the backlog.
    rig.repeat(CALLS, || {
        rig.main.spin(8 * MS);
        call("ahead", || {
            pause(MS);
            rig.main.spin(2 * MS);
        });
    });
    // The backlog ends half way through the host's work, and from then the stream waits for it.
    // Only an event can tell when, so the function has been called before.
    rig.repeat(1, || call("caught up", || rig.main.spin(6 * MS)));
    rig.repeat(CALLS, || {
        rig.main.spin(4 * MS);
        call("caught up", || {
            pause(8 * MS);
            rig.main.spin(2 * MS);
        });
    });
}

fn check_behind_a_backlog(run: &Run) {
    run.measures("hidden[queued]", CALLS, 2 * MS, Slack::QueueFull);
    run.measures("call[ahead]", CALLS, 2 * MS, Slack::QueueFull);
    run.measures("call[caught up]", CALLS + 1, 6 * MS, Slack::Threads);
}
