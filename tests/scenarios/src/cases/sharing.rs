//! Neighbouring calls share a marker, and must not where anything came between them.

use gpu_timed::gpu_timed;

use crate::host::{Gpu, Lane, MS, US, hidden, named, on_threads, pause};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let check = |run: &Run| {
        run.measures("first", ROUNDS, 3 * MS, Slack::QueueEmpty);
        run.measures("second", ROUNDS, 6 * MS, Slack::QueueEmpty);
    };
    let check_phases = |run: &Run| {
        run.equal("paths", run.paths().len(), 2);
        let total = run.row("compute").gpu_ns.map_or(0, |gpu| gpu.total.0);
        run.expect(total >= 49 * MS, &format!("a total of 50 ms, not {total} ns"));
    };
    suite.add("sharing/one-scope-after-another", one_scope_after_another, check_phases);
    suite.add("sharing/overlapping-scopes", overlapping_scopes, check).also_unwatched();
    let scenario = suite.add("sharing/between-calls", between_calls, check_between);
    scenario.also_unwatched().alone();
    suite.add("sharing/gaps-in-callers", gaps, check_gaps).alone();
}

const ROUNDS: u64 = 9;
const GAP: u64 = 2 * MS;
const KERNEL: u64 = 200 * US;

struct Lanes {
    own: Lane,
    other: Lane,
    legacy: Lane,
    per_thread: Lane,
    blocking: Lane,
}

/// A name, the stream of two timed calls, and what delays that stream between them.
type Intrusion = (&'static str, fn(&Lanes) -> &Lane, fn(&Lanes));

#[rustfmt::skip]
const INTRUSIONS: [Intrusion; 12] = [
    ("host", |at| &at.own, |_| pause(GAP)),
    ("kernel", |at| &at.own, |at| at.own.spin(GAP)),
    ("ex", |at| &at.own, |at| at.own.spin_ex(GAP)),
    ("ptsz", |at| &at.per_thread, |at| at.per_thread.spin_ptsz(GAP)),
    ("thread", |at| &at.own, |at| on_threads(1, |_| at.own.spin(GAP))),
    ("timed thread", |at| &at.own, |at| on_threads(1, |_| named("intruder", &at.own, GAP))),
    ("wait", |at| &at.own, |at| { at.other.spin(GAP); at.own.wait_for(&at.other); }),
    ("legacy, blocking", |at| &at.blocking, |at| at.legacy.spin(GAP)),
    ("legacy, per-thread", |at| &at.per_thread, |at| at.legacy.spin(GAP)),
    ("legacy event", |at| &at.per_thread, |at| { at.blocking.spin(GAP); at.other.wait_for(&at.legacy); }),
    ("blocking, legacy", |at| &at.legacy, |at| at.blocking.spin(GAP)),
    ("thread, legacy", |at| &at.legacy, |at| on_threads(1, |_| at.per_thread.spin(GAP))),
];

fn between_calls() {
    let gpu = Gpu::open();
    let lanes = Lanes {
        own: gpu.lane(),
        other: gpu.lane(),
        legacy: gpu.legacy(),
        per_thread: gpu.per_thread(),
        blocking: gpu.blocking(),
    };
    let around = |name, lane: &Lane, intrude: &dyn Fn()| {
        for _ in 0..ROUNDS {
            named("before", lane, MS);
            intrude();
            named(name, lane, KERNEL);
            gpu.sync();
        }
    };
    for (name, pick, intrude) in INTRUSIONS {
        around(name, pick(&lanes), &|| intrude(&lanes));
    }
    let own = &lanes.own;
    let graph = own.capture(|| own.spin(GAP));
    around("graph", own, &|| own.replay(&graph, 1));
    let (memory, data) = (gpu.allocate(16 << 20), &*vec![1; 16 << 20].leak());
    around("copy", own, &|| own.upload(memory, data));
}

fn check_between(run: &Run) {
    let names = INTRUSIONS.map(|intrusion| intrusion.0);
    for name in names.iter().chain(&["graph", "copy"]) {
        run.measures(&format!("named[{name}]"), ROUNDS, KERNEL, Slack::QueueEmpty);
    }
    run.reads("named[before]", MS, Slack::QueueEmpty);
    run.reads("named[intruder]", GAP, Slack::QueueEmpty);
}

#[gpu_timed(stream = lane.stream, label = label)]
fn caller(label: &str, lane: &Lane, before: fn(&Lane), after: fn(&Lane)) {
    before(lane);
    hidden(label, lane, KERNEL);
    after(lane);
}

/// A name, what the caller does before and after the inner call, and the caller's true time.
type Caller = (&'static str, fn(&Lane), fn(&Lane), u64);

const CALLERS: [Caller; 5] = [
    ("nothing", |_| {}, |_| {}, KERNEL),
    ("host first", |_| pause(GAP), |_| {}, GAP + KERNEL),
    ("host last", |_| {}, |_| pause(GAP), GAP),
    ("kernel first", |lane| lane.spin(GAP), |_| {}, GAP + KERNEL),
    ("kernel last", |_| {}, |lane| lane.spin(GAP), GAP + KERNEL),
];

fn gaps() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    for (name, before, after, _) in CALLERS {
        for _ in 0..ROUNDS {
            caller(name, &lane, before, after);
            gpu.sync();
        }
    }
}

fn check_gaps(run: &Run) {
    for (name, _, _, truth) in CALLERS {
        run.measures(&format!("hidden[{name}]"), ROUNDS, KERNEL, Slack::QueueEmpty);
        // A real sleep overshoots.
        let slack = if name.starts_with("host") { 500 } else { 150 };
        run.measures(&format!("caller[{name}]"), ROUNDS, truth, Slack::Nanos(slack * US));
    }
}

/// The first scope ends while the second, and one that sampling passes over, are still open.
fn overlapping_scopes() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    for _ in 0..ROUNDS {
        let first = gpu_timed::scope!("first", stream = lane.stream);
        lane.spin(MS);
        let skipped = gpu_timed::scope!("skipped", sample = 1_000_000);
        let second = gpu_timed::scope!("second", stream = lane.stream);
        lane.spin(2 * MS);
        drop((first, skipped));
        lane.spin(4 * MS);
        drop(second);
    }
    gpu.sync();
}

/// Each scope begins a moment before the one that it replaces ends.
fn one_scope_after_another() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let mut scope = gpu_timed::scope!("load", warmup = 1);
    for _ in 0..50 {
        lane.spin(100 * US);
        drop(std::mem::replace(&mut scope, gpu_timed::scope!("compute")));
        lane.spin(MS);
        drop(std::mem::replace(&mut scope, gpu_timed::scope!("load", warmup = 1)));
    }
    gpu.sync();
}
