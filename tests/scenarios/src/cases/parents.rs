//! Work whose owner the evidence does not settle: a `Parent` names it, or else the rows are marked.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Barrier, OnceLock};

use gpu_timed::Parent;
use gpu_timed::report::Shortfall;

use crate::host::pool::{Wait, block_on, offload, spin_until, thread_id, until_blocked};
use crate::host::{MS, Rig, US, call, hidden, on_threads, simulator, start_timing, task};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program, check) in [
        ("entered", entered as fn(), check_entered as fn(&Run)),
        ("nested", nested, check_nested),
        ("async", entered_async, check_entered_async),
        ("of-no-call", of_no_call, check_no_call),
        ("two-callers", || two_callers(true), check_chosen),
    ] {
        // Each of two callers is blocked while the other works, which may mark either.
        let has_peers = name == "two-callers";
        let scenario = suite.add(format!("parents/{name}"), program, check);
        scenario.alone().expects_lower_bounds = has_peers;
        let scenario = suite.add(format!("parents/{name}/traced"), program, check);
        scenario.alone().env("GPU_TIMED_KERNELS", "1").expects_lower_bounds = has_peers;
    }
    for (name, program, check) in [
        ("a-caller-that-spins", (|| polls(Wait::Spin)) as fn(), check_polls as fn(&Run)),
        ("a-caller-that-sleeps", || polls(Wait::Sleep), check_polls),
        ("two-callers", || two_callers(false), check_undecided),
        ("two-futures", two_futures, check_two_futures),
    ] {
        suite.add(format!("lower-bounds/{name}"), program, check).alone().with_lower_bounds();
    }
}

const CALLS: u64 = 9;

/// A rig whose helper has business of its own, so that nothing but a `Parent` ties it to a call.
fn rig_with_a_busy_helper() -> &'static Rig {
    let rig = Rig::open();
    start_timing();
    rig.repeat(1, || rig.delegate(Wait::Spin, || rig.side.spin(US)));
    rig
}

/// The helper also launches before its guard is made and after it is dropped.
fn entered() {
    let rig = rig_with_a_busy_helper();
    rig.repeat(CALLS, || {
        call("caller", || {
            let parent = gpu_timed::current();
            rig.delegate(Wait::Spin, move || {
                rig.side.spin(8 * MS);
                let guard = parent.enter();
                rig.main.spin(4 * MS);
                drop(guard);
                rig.side.spin(8 * MS);
            });
        });
    });
}

fn check_entered(run: &Run) {
    run.measures("call[caller]", CALLS, 4 * MS, Slack::Threads);
}

/// Clones name the innermost call, on several threads at once, and timed calls there go under it.
fn nested() {
    let rig = Rig::open();
    let inner = || {
        let parents = vec![gpu_timed::current(); Rig::THREADS];
        rig.pool.run(Wait::Spin, move |thread| {
            let _guard = parents[thread].enter();
            rig.lanes[thread].spin(MS);
            hidden("item", &rig.lanes[thread], 4 * MS);
        });
    };
    rig.repeat(CALLS, || call("outer", || call("inner", inner)));
}

fn check_nested(run: &Run) {
    run.measures("call[outer]", CALLS, 5 * MS, Slack::Threads);
    run.measures("call[inner]", CALLS, 5 * MS, Slack::Threads);
    run.measures("hidden[item]", Rig::THREADS as u64 * CALLS, 4 * MS, Slack::Threads);
    let inner = "call[outer]/call[inner]";
    run.has_paths(&["call[outer]", inner, &format!("{inner}/hidden[item]")]);
}

/// One thread works for two futures that are pending at once.
fn entered_async() {
    let rig = Rig::open();
    let request = |lane: usize, nanos| async move {
        let parent = gpu_timed::current();
        offload(move || {
            let _guard = parent.enter();
            rig.lanes[lane].spin(nanos);
        })
        .await;
    };
    let round = || async {
        let long = tokio::spawn(task("long", request(1, 4 * MS)));
        task("short", request(0, 2 * MS)).await;
        long.await.unwrap();
    };
    rig.repeat(CALLS, || block_on(round()));
}

fn check_entered_async(run: &Run) {
    run.measures("task[short]", CALLS, 2 * MS, Slack::Threads);
    run.measures("task[long]", CALLS, 4 * MS, Slack::Threads);
}

fn of_no_call() {
    let rig = Rig::open();
    let parent = gpu_timed::current();
    rig.delegate(Wait::Futex, move || {
        let _guard = parent.enter();
        rig.side.spin(8 * MS);
        hidden("root", &rig.main, 4 * MS);
    });
    rig.gpu.sync();
}

fn check_no_call(run: &Run) {
    run.measures("hidden[root]", 1, 4 * MS, Slack::Threads);
    run.has_paths(&["hidden[root]"]);
}

/// The row reads only its own kernel, and says of each call that it may lack another thread's.
fn is_marked(run: &Run, name: &str) {
    run.measures(name, CALLS, 2 * MS, Slack::Threads);
    let expected = [(Shortfall::OtherThreads, CALLS)].into();
    run.equal(&format!("{name}: lower bounds"), run.row(name).lower_bounds, expected);
    run.says("lower bound");
    let title = name.replace('[', " [");
    let line = run.stderr.lines().find(|line| line.starts_with(&title));
    run.expect(line.is_some_and(|line| line.contains('>')), &format!("a `>` for {name}"));
}

/// The helper works only during the call, but the caller is never blocked on it.
fn polls(wait: Wait) {
    let rig = Rig::open();
    rig.repeat(CALLS, || {
        call("polls", || {
            rig.main.spin(2 * MS);
            rig.delegate(wait, || rig.side.spin(8 * MS));
        });
    });
    rig.repeat(CALLS, || hidden("afterwards", &rig.main, 2 * MS));
}

fn check_polls(run: &Run) {
    is_marked(run, "call[polls]");
    run.equal("marks afterwards", run.row("hidden[afterwards]").lower_bounds.len(), 0);
}

/// Two threads are blocked, each in its own call, while a third launches for the first of them.
fn two_callers(enters: bool) {
    let rig = Rig::open();
    let callers = Barrier::new(2);
    let rounds: Vec<_> = (0..CALLS).map(|_| Round::default()).collect();
    on_threads(3, |thread| {
        let Some(&label) = ["owner", "other"].get(thread as usize) else {
            return rounds.iter().for_each(|round| round.help(rig, enters));
        };
        let lane = &rig.lanes[thread as usize];
        // Each works on its own first, so that neither can pass for a helper of the other.
        hidden("prepare", lane, US);
        for round in &rounds {
            rig.gpu.sync();
            callers.wait();
            call(label, || {
                lane.spin(2 * MS);
                round.ask(thread as usize);
            });
            callers.wait();
        }
    });
    rig.gpu.sync();
}

#[derive(Default)]
struct Round {
    /// The owner's call and virtual clock.
    request: OnceLock<(Parent, u64)>,
    callers: [AtomicI32; 2],
    done: OnceLock<()>,
}

impl Round {
    fn ask(&self, caller: usize) {
        if caller == 0 {
            self.request.get_or_init(|| (gpu_timed::current(), simulator::now()));
        }
        self.callers[caller].store(thread_id(), SeqCst);
        self.done.wait();
    }

    fn help(&self, rig: &Rig, enters: bool) {
        for id in &self.callers {
            spin_until(|| id.load(SeqCst) != 0);
            until_blocked(id.load(SeqCst));
        }
        let (parent, now) = self.request.wait();
        simulator::catch_up(*now);
        let guard = enters.then(|| parent.enter());
        rig.side.spin(8 * MS);
        drop(guard);
        self.done.get_or_init(|| ());
    }
}

fn check_chosen(run: &Run) {
    run.measures("call[owner]", CALLS, 8 * MS, Slack::Threads);
    run.measures("call[other]", CALLS, 2 * MS, Slack::Threads);
}

fn check_undecided(run: &Run) {
    is_marked(run, "call[owner]");
    is_marked(run, "call[other]");
}

/// Both futures are pending while the helper launches, on a stream that neither uses.
fn two_futures() {
    let rig = Rig::open();
    let round = || async {
        let owner = tokio::spawn(task("owner", async {
            rig.lanes[0].spin(2 * MS);
            offload(|| rig.side.spin(8 * MS)).await;
        }));
        let other = task("other", async {
            rig.lanes[1].spin(2 * MS);
            owner.await.unwrap();
        });
        other.await;
    };
    rig.repeat(CALLS, || block_on(round()));
}

fn check_two_futures(run: &Run) {
    is_marked(run, "task[owner]");
    is_marked(run, "task[other]");
}
