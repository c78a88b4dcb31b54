//! Work that other threads launch for a call, with no line added.

use gpu_timed::gpu_timed;

use crate::host::pool::{Wait, block_on, offload, thread_id, until_blocked};
use crate::host::{Lane, MS, Rig, US, call, hidden, simulator, task};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program, check) in [
        ("training", training as fn(), check_training as fn(&Run)),
        ("called-once", called_once, check_called_once),
        ("joined", joined, check_joined),
        ("own-stream", own_stream, check_own_stream),
        ("on-the-callers-stream", on_the_callers_stream, check_callers_stream),
        ("pool", pool, check_pool),
        ("timed-items", timed_items, check_timed_items),
        ("chain", chain, check_chain),
        ("short-lived", short_lived, check_short_lived),
        ("async", offloaded, check_offloaded),
        ("async-timed-items", offloaded_items, check_offloaded_items),
    ] {
        suite.add(format!("helpers/{name}"), program, check).alone();
    }
    suite.add("helpers/kernels", training, check_kernels).env("GPU_TIMED_KERNELS", "1").alone();
}

const CALLS: u64 = 9;

/// As libtorch's autograd: a persistent thread launches on the stream of the blocked caller.
fn autograd(rig: &'static Rig) {
    rig.delegate(Wait::Futex, || (0..4).for_each(|_| rig.main.spin(MS)));
}

/// Nothing syncs, so each call meets the backlog of those before it.
fn training() {
    let rig = Rig::open();
    for _ in 0..CALLS {
        call("step", || {
            call("forward", || rig.main.spin(2 * MS));
            call("backward", || autograd(rig));
            call("optimise", || rig.main.spin(MS));
        });
    }
    rig.gpu.sync();
}

fn check_training(run: &Run) {
    for (name, millis) in [("step", 7), ("forward", 2), ("backward", 4), ("optimise", 1)] {
        let name = format!("call[{name}]");
        run.measures(&name, CALLS, millis * MS, Slack::QueueFull);
        run.is_busy(&name);
    }
    run.is_silent_on("host-bound");
}

fn check_kernels(run: &Run) {
    check_training(run);
    for (name, kernels) in [("step", 0), ("forward", 1), ("backward", 4), ("optimise", 1)] {
        run.launched(&format!("call[{name}]"), kernels * CALLS);
    }
}

/// The only timed call of the run, behind work that was queued before timing began.
fn called_once() {
    let rig = Rig::open();
    autograd(rig);
    rig.main.spin(60 * MS);
    call("backward", || autograd(rig));
}

fn check_called_once(run: &Run) {
    run.measures("call[backward]", 1, 4 * MS, Slack::Threads);
}

fn joined() {
    let rig = Rig::open();
    for _ in 0..CALLS {
        call("both", || {
            rig.main.spin(2 * MS);
            autograd(rig);
        });
    }
}

fn check_joined(run: &Run) {
    run.measures("call[both]", CALLS, 6 * MS, Slack::QueueFull);
    run.is_busy("call[both]");
}

const BLOCKING: [Wait; 3] = [Wait::Futex, Wait::Pipe, Wait::Epoll];

/// Only the caller's being blocked ties the helper's stream to the call.
fn own_stream() {
    let rig = Rig::open();
    for wait in BLOCKING {
        let delegate = || rig.delegate(wait, || rig.side.spin(4 * MS));
        rig.repeat(CALLS, || call(&format!("wholly {wait:?}"), delegate));
        rig.repeat(CALLS, || {
            call(&format!("partly {wait:?}"), || {
                rig.main.spin(10 * US);
                delegate();
            });
        });
    }
}

fn check_own_stream(run: &Run) {
    for wait in BLOCKING {
        run.measures(&format!("call[wholly {wait:?}]"), CALLS, 4 * MS, Slack::Threads);
        run.measures(&format!("call[partly {wait:?}]"), CALLS, 4 * MS, Slack::Threads);
    }
}

#[gpu_timed(name = "names", stream = lane.stream)]
fn names(lane: &Lane, body: impl FnOnce()) {
    body();
}

/// The caller only polls, so only the stream ties the helper's launch to the call.
fn on_the_callers_stream() {
    let rig = Rig::open();
    let delegate = |wait| rig.delegate(wait, || rig.main.spin(4 * MS));
    rig.repeat(CALLS, || {
        call("seen", || {
            rig.main.spin(MS);
            delegate(Wait::Spin);
        });
    });
    rig.repeat(CALLS, || names(&rig.main, || delegate(Wait::Sleep)));
}

fn check_callers_stream(run: &Run) {
    run.measures("call[seen]", CALLS, 5 * MS, Slack::Threads);
    run.is_busy("call[seen]");
    run.measures("names", CALLS, 4 * MS, Slack::Threads);
}

/// As rayon, with a stream for each thread.
fn pool() {
    let rig = Rig::open();
    let spin_and_sync = |thread: usize| {
        rig.lanes[thread].spin(4 * MS);
        rig.lanes[thread].sync();
    };
    rig.repeat(CALLS, || call("only", || rig.pool.run(Wait::Futex, spin_and_sync)));
    rig.repeat(CALLS, || {
        call("synced", || {
            rig.main.spin(MS);
            rig.main.sync();
            rig.pool.run(Wait::Futex, spin_and_sync);
        });
    });
    rig.repeat(CALLS, || {
        call("queued", || {
            rig.main.spin(MS);
            rig.lanes.iter().for_each(|lane| lane.wait_for(&rig.main));
            rig.pool.run(Wait::Futex, |thread| rig.lanes[thread].spin(4 * MS));
        });
    });
}

fn check_pool(run: &Run) {
    for (name, millis) in [("only", 4), ("synced", 5), ("queued", 5)] {
        run.measures(&format!("call[{name}]"), CALLS, millis * MS, Slack::Threads);
    }
    run.is_silent_on("host-bound");
}

/// Items change streams from call to call, as when a pool steals work.
fn timed_items() {
    let rig = Rig::open();
    for turn in 0..CALLS as usize {
        let item = move |thread| hidden("item", &rig.lanes[(thread + turn / 3) % 4], 4 * MS);
        call("batch", || rig.pool.run(Wait::Futex, item));
        rig.gpu.sync();
    }
}

fn check_timed_items(run: &Run) {
    run.measures("call[batch]", CALLS, 4 * MS, Slack::Threads);
    run.measures("hidden[item]", Rig::THREADS as u64 * CALLS, 4 * MS, Slack::Threads);
    run.has_paths(&["call[batch]", "call[batch]/hidden[item]"]);
}

/// A helper's own timed call has helpers, while both callers are blocked.
fn chain() {
    let rig = Rig::open();
    let inner = || rig.pool.run(Wait::Futex, |thread| rig.lanes[thread].spin(4 * MS));
    rig.repeat(CALLS, || call("outer", || rig.delegate(Wait::Futex, move || call("inner", inner))));
}

fn check_chain(run: &Run) {
    run.measures("call[outer]", CALLS, 4 * MS, Slack::Threads);
    run.measures("call[inner]", CALLS, 4 * MS, Slack::Threads);
    run.has_paths(&["call[outer]", "call[outer]/call[inner]"]);
}

#[gpu_timed(stream = rig.main.stream)]
async fn names_async(rig: &'static Rig) {
    offload(|| rig.main.spin(4 * MS)).await;
}

fn offloaded() {
    let rig = Rig::open();
    for (name, lane) in [("same stream", &rig.main), ("other stream", &rig.side)] {
        let body = || async {
            rig.main.spin(MS);
            rig.main.sync();
            offload(|| {
                lane.spin(4 * MS);
                lane.sync();
            })
            .await;
        };
        rig.repeat(CALLS, || block_on(task(name, body())));
    }
    rig.repeat(CALLS, || block_on(task("wholly", offload(|| rig.side.spin(4 * MS)))));
    rig.repeat(CALLS, || block_on(names_async(rig)));
}

fn check_offloaded(run: &Run) {
    run.measures("task[same stream]", CALLS, 5 * MS, Slack::Threads);
    run.measures("task[other stream]", CALLS, 5 * MS, Slack::Threads);
    run.measures("task[wholly]", CALLS, 4 * MS, Slack::Threads);
    run.measures("names_async", CALLS, 4 * MS, Slack::Threads);
}

fn offloaded_items() {
    let rig = Rig::open();
    let item = || hidden("item", &rig.side, 4 * MS);
    rig.repeat(CALLS, || block_on(task("request", offload(item))));
}

fn check_offloaded_items(run: &Run) {
    run.measures("task[request]", CALLS, 4 * MS, Slack::Threads);
    run.measures("hidden[item]", CALLS, 4 * MS, Slack::Threads);
    run.has_paths(&["task[request]", "task[request]/hidden[item]"]);
}

/// Each call's helper has ended by the time that the call does.
fn short_lived() {
    let rig = Rig::open();
    let step = || {
        let (caller, sent) = (thread_id(), simulator::now());
        let help = || {
            until_blocked(caller);
            simulator::catch_up(sent);
            hidden("item", &rig.side, 4 * MS);
        };
        std::thread::scope(|scope| scope.spawn(help).join().unwrap());
    };
    rig.repeat(CALLS, || call("step", step));
}

fn check_short_lived(run: &Run) {
    run.measures("call[step]", CALLS, 4 * MS, Slack::Nanos(MS));
    run.has_paths(&["call[step]", "call[step]/hidden[item]"]);
}
