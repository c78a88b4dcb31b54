//! A call is host-bound only if the GPU had nothing to run while its host code was working.

use std::sync::{Barrier, Mutex};

use crate::host::pool::Wait;
use crate::host::{MS, Rig, US, call, hidden, on_threads, pause, simulator};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program, check) in [
        ("waits-for-the-gpu", reads_the_loss as fn(), check_loss as fn(&Run)),
        ("waits-for-a-stream", consumer, check_consumer),
        ("shares-a-stream", shared_stream, check_turns),
        ("waits-for-a-lock", locked_stream, check_turns),
    ] {
        let check = move |run: &Run| {
            check(run);
            run.is_silent_on("host-bound");
        };
        suite.add(format!("verdicts/{name}"), program, check).alone();
    }
    let check = |run: &Run| run.says("call [slow] is host-bound");
    suite.add("verdicts/host-bound", host_bound, check).alone();
    suite.add("verdicts/host-bound-helper", host_bound_helper, check).alone();
}

const CALLS: u64 = 9;

/// The read's span starts when the step's kernel ends, so it holds little but the host's waking.
fn reads_the_loss() {
    let rig = Rig::open();
    let loss = rig.gpu.allocate(8);
    rig.main.zero(loss, 8);
    for _ in 0..CALLS {
        hidden("step", &rig.main, 8 * MS);
        call("log", || {
            rig.main.read(loss);
            pause(30 * US);
        });
    }
}

fn check_loss(run: &Run) {
    run.measures("call[log]", CALLS, 30 * US, Slack::Threads);
}

fn consumer() {
    let rig = Rig::open();
    // Only the first call starts on an idle stream, at a moment that depends on the host.
    for label in std::iter::once("first").chain(["consume"; CALLS as usize]) {
        hidden("produce", &rig.main, 4 * MS);
        call(label, || {
            rig.side.wait_for(&rig.main);
            rig.side.spin(20 * US);
        });
    }
    rig.gpu.sync();
}

fn check_consumer(run: &Run) {
    // The wait is on the call's stream, so a pair of events would take it in.
    run.measures("call[consume]", CALLS, 4 * MS, Slack::QueueEmpty);
}

const THREADS: u64 = 6;

/// Makes calls on several threads at once. `body` starts when each thread's call is open.
fn in_step(rig: &Rig, body: impl Fn(&Barrier) + Sync) {
    let all = Barrier::new(THREADS as usize);
    on_threads(THREADS, |_| {
        // Each works on its own first, so that none can pass for a helper of another.
        hidden("prepare", &rig.main, US);
        for _ in 0..CALLS {
            all.wait();
            rig.main.sync();
            all.wait();
            call("turn", || {
                all.wait();
                body(&all);
            });
        }
    });
    rig.gpu.sync();
}

/// Each call's span is mostly the other threads' kernels.
fn shared_stream() {
    let rig = Rig::open();
    in_step(rig, |all| {
        for _ in 0..2 {
            rig.main.spin(MS);
            all.wait();
        }
    });
}

fn locked_stream() {
    let rig = Rig::open();
    let released = Mutex::new(0);
    in_step(rig, |_| {
        let mut released = released.lock().unwrap();
        simulator::catch_up(*released);
        rig.main.spin(2 * MS);
        rig.main.sync();
        *released = simulator::now();
    });
}

fn check_turns(run: &Run) {
    run.counts("call[turn]", THREADS * CALLS, &[]);
    run.has_paths(&["call[turn]", "hidden[prepare]"]);
}

fn slow_launches(rig: &Rig) {
    for _ in 0..4 {
        pause(MS);
        rig.main.spin(20 * US);
    }
}

/// A sync at the end does not excuse it.
fn host_bound() {
    let rig = Rig::open();
    rig.repeat(CALLS, || {
        call("slow", || {
            slow_launches(rig);
            rig.main.sync();
        });
    });
}

/// The helper's host code is the call's own, as in a small model's backward pass.
fn host_bound_helper() {
    let rig = Rig::open();
    rig.repeat(CALLS, || call("slow", || rig.delegate(Wait::Futex, || slow_launches(rig))));
}
