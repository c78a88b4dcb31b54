//! Other threads' work that is not a call's own, however much it looks like it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::host::pool::{Wait, block_on, offload, spin_until};
use crate::host::{Lane, MS, Rig, US, call, hidden, start_timing, task};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    for (name, load) in [("bare", Lane::spin as fn(&Lane, u64)), ("timed", timed_load)] {
        let check = move |run: &Run| check_loader(run, name == "timed");
        suite.add(format!("bystanders/{name}-loader"), move || beside(load), check).alone();
    }
    let check = |run: &Run| {
        is_unchanged(run, "call[backward]", CALLS);
        run.equal("marks", run.row("call[backward]").lower_bounds.len(), 0);
    };
    suite
        .add("bystanders/back-to-back-steps", back_to_back_steps, check)
        .alone()
        .with_lower_bounds();
    let check = |run: &Run| is_unchanged(run, "call[first]", 1);
    suite.add("bystanders/during-the-first-call", during_the_first_call, check).alone();
    suite
        .add("bystanders/a-thread-in-its-own-call", own_call, check_own_call)
        .alone()
        .with_lower_bounds();
}

const CALLS: u64 = 9;
const KERNEL: u64 = 8 * MS;

/// A thread that launches all the time, on its own stream.
#[derive(Default)]
struct Loader {
    launches: AtomicU64,
    is_stopped: AtomicBool,
    /// If set, it launches only as many as are asked for.
    is_held_back: AtomicBool,
    asked_for: AtomicU64,
}

impl Loader {
    /// Keeps one going while `program` runs.
    fn beside(lane: &Lane, load: fn(&Lane, u64), program: impl FnOnce(&'static Self)) {
        let loader: &Self = Box::leak(Box::default());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !loader.is_stopped.load(SeqCst) {
                    let is_done = loader.launches.load(SeqCst) >= loader.asked_for.load(SeqCst);
                    if is_done && loader.is_held_back.load(SeqCst) {
                        std::thread::yield_now();
                        continue;
                    }
                    load(lane, 200 * US);
                    loader.launches.fetch_add(1, SeqCst);
                    lane.sync();
                }
            });
            program(loader);
            loader.is_stopped.store(true, SeqCst);
        });
    }

    /// Returns once a whole launch has happened since this began.
    fn see_a_launch(&self) {
        let seen = self.launches.load(SeqCst);
        self.asked_for.store(seen + 2, SeqCst);
        spin_until(|| self.launches.load(SeqCst) >= seen + 2);
    }
}

fn timed_load(lane: &Lane, nanos: u64) {
    hidden("load", lane, nanos);
}

fn beside(load: fn(&Lane, u64)) {
    let rig = Rig::open();
    // A simulated thread's clock starts at the latest of the others', which the loader's would be.
    rig.delegate(Wait::Futex, || _ = rig.main.bind());
    start_timing();
    Loader::beside(&rig.side, load, |loader| every_kind_of_call(rig, loader));
}

/// The loader launches during every call, whatever the caller is doing, and between calls.
fn every_kind_of_call(rig: &'static Rig, loader: &'static Loader) {
    let work = move || {
        rig.main.spin(KERNEL);
        loader.see_a_launch();
    };
    for _ in 0..CALLS {
        let calls: [&dyn Fn(); 4] = [
            &|| call("running", work),
            &|| call("blocked", || rig.delegate(Wait::Futex, work)),
            &|| block_on(task("pending", offload(work))),
            &|| {
                call("syncing", || {
                    rig.main.spin(KERNEL);
                    rig.main.sync();
                });
            },
        ];
        for timed in calls {
            loader.see_a_launch();
            timed();
            rig.main.sync();
        }
    }
}

/// The loader's kernels are short enough to hide behind the call's, but its stream would show.
fn is_unchanged(run: &Run, name: &str, calls: u64) {
    run.measures(name, calls, KERNEL, Slack::Threads);
    run.equal(&format!("{name}: streams"), run.row(name).streams.len(), 1);
}

fn check_loader(run: &Run, is_timed: bool) {
    for name in ["call[running]", "call[blocked]", "task[pending]", "call[syncing]"] {
        is_unchanged(run, name, CALLS);
    }
    run.expect(!run.paths().iter().any(|path| path.contains('/')), "no nested row");
    run.equal("a row for the loader", run.has_row("hidden[load]"), is_timed);
}

/// The loader is older than the runtime, so only what it does afterwards tells it from a helper.
fn during_the_first_call() {
    let rig = Rig::open();
    Loader::beside(&rig.side, Lane::spin, |loader| {
        // If the call stayed blocked through many launches, it would rightly be marked.
        loader.is_held_back.store(true, SeqCst);
        (0..3).for_each(|_| loader.see_a_launch());
        call("first", || {
            rig.main.spin(KERNEL);
            rig.delegate(Wait::Futex, move || loader.see_a_launch());
        });
        loader.see_a_launch();
    });
    rig.main.sync();
}

/// A launch belongs to the call that is open on its thread, though another is blocked on it.
fn own_call() {
    let rig = Rig::open();
    // This thread works on its own too, so its calls are not the blocked server's.
    rig.repeat(1, || hidden("prepare", &rig.main, US));
    let (ask, asked) = std::sync::mpsc::channel::<()>();
    let (answer, answered) = std::sync::mpsc::channel();
    let server = std::thread::spawn(move || {
        call("serve", || {
            answer.send(()).unwrap();
            for () in asked {
                rig.side.spin(2 * KERNEL);
                answer.send(()).unwrap();
            }
        });
    });
    answered.recv().unwrap();
    for _ in 0..CALLS {
        call("request", || {
            rig.main.spin(KERNEL);
            ask.send(()).unwrap();
            answered.recv().unwrap();
        });
    }
    drop(ask);
    server.join().unwrap();
    rig.gpu.sync();
}

fn check_own_call(run: &Run) {
    is_unchanged(run, "call[request]", CALLS);
    run.measures("call[serve]", 1, 2 * KERNEL * CALLS, Slack::Threads);
    // The server is blocked whenever a request works, so only its own figure is in doubt.
    run.equal("marks", run.row("call[request]").lower_bounds.len(), 0);
    run.has_paths(&["call[request]", "call[serve]", "hidden[prepare]"]);
}

/// The caller is hardly ever outside a call, and is blocked on its real helper for most of each.
fn back_to_back_steps() {
    let rig = Rig::open();
    start_timing();
    let stay = |loader: &Loader| (0..15).for_each(|_| loader.see_a_launch());
    call("start", || {
        Loader::beside(&rig.side, Lane::spin, |loader| {
            stay(loader);
            rig.repeat(1, || rig.delegate(Wait::Futex, || rig.main.spin(US)));
            for _ in 0..CALLS {
                call("backward", || {
                    rig.delegate(Wait::Futex, move || {
                        rig.main.spin(KERNEL);
                        stay(loader);
                    });
                });
                rig.main.sync();
            }
        });
    });
}
