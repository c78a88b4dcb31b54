//! CUPTI's `_v2` calls, with which two copies of the runtime can both subscribe.
//!
//! The simulator aborts if the two versions are mixed, or the second is used before CUPTI 13.3.

use std::sync::OnceLock;

use cudarc::driver::sys::culib;
use gpu_timed::Report;
use gpu_timed::report::{Reason, Topic};

use super::exits::in_fork;
use crate::host::{Gpu, Lane, MS, hidden, simulator, start_timing};
use crate::runner::{Driver, Run, Slack, Suite, built_library};

const VERSION: &str = "GPU_SIM_CUPTI_VERSION";
const UNSHARED: &str = "GPU_SIM_CUPTI_UNSHARED";
const NEWEST: &str = "130501";
const PLUGIN_REPORT: &str = "plugin.json";

pub fn add(suite: &mut Suite) {
    add_single(suite);
    add_pairs(suite);
    add_forks(suite);
}

fn add_single(suite: &mut Suite) {
    let name = |name| format!("cupti-v2/single/{name}");
    suite.add(name("newest"), work, check_work).env(VERSION, NEWEST);
    for version in ["130201", "130300", "130301"] {
        suite.add(name(version), work, check_work).simulated().env(VERSION, version);
    }
    let scenario = suite.add(name("sharing-refused"), work, check_work);
    scenario.simulated().env(VERSION, NEWEST).env(UNSHARED, "1");
    for (lack, symbols) in [
        ("no-first-versions", &["cuptiSubscribe", "cuptiActivityEnable"] as &[_]),
        ("incomplete", &["cuptiGetTimestamp_v2"]),
    ] {
        let scenario = suite.add(name(lack), work, check_work);
        scenario.driver(Driver::Lacking(symbols)).env(VERSION, NEWEST);
    }
    let check = |run: &Run| run.says("another profiler");
    let scenario = suite.add(name("taken"), work, check);
    scenario.simulated().with_notes().env(VERSION, NEWEST).env("GPU_SIM_CUPTI_TAKEN", "1");
    let program = || {
        work();
        simulator::fail_cupti();
        hidden("after", &Gpu::open().legacy(), MS);
    };
    let scenario = suite.add(name("fatal-error"), program, |run| run.says("detached itself"));
    scenario.simulated().with_notes().env(VERSION, NEWEST);
}

fn add_pairs(suite: &mut Suite) {
    let program = || side_by_side(load_plugin());
    // A real GPU shares only with driver 610 or later, so there either outcome passes.
    let check = |run: &Run| run.show(format!("shared: {}", check_pair(run)));
    suite
        .add("cupti-v2/pair/either", program, check)
        .summaries(2)
        .with_lower_bounds()
        .env(VERSION, NEWEST);
    for (name, version, unshared, shares) in [
        ("newest", NEWEST, "0", true),
        ("130301", "130301", "0", true),
        ("130300", "130300", "0", false),
        ("130201", "130201", "0", false),
        ("sharing-refused", NEWEST, "1", false),
    ] {
        let check = move |run: &Run| run.equal("shared", check_pair(run), shares);
        let scenario = suite.add(format!("cupti-v2/pair/{name}"), program, check);
        scenario
            .simulated()
            .summaries(2)
            .with_lower_bounds()
            .env(VERSION, version)
            .env(UNSHARED, unshared);
    }
    let check = |run: &Run| {
        check_work(run);
        // It keeps its sample only if events timed it.
        if run.row("hidden[flushed]").samples == 0 {
            run.counts("hidden[flushed]", 0, &[(Reason::NoRecords, 1)]);
        } else {
            run.measures("hidden[flushed]", 1, 300 * MS, Slack::QueueEmpty);
        }
        run.equal("busy without a record", run.row("hidden[flushed]").busy_ns, None);
    };
    let scenario = suite.add("cupti-v2/pair/forced-flush", forced_flush, check);
    scenario.simulated().env(VERSION, NEWEST);
}

fn add_forks(suite: &mut Suite) {
    for (name, version, unshared, child_traces) in [
        ("newest", NEWEST, "0", true),
        ("130401", "130401", "0", false),
        ("sharing-refused", "130401", "1", true),
    ] {
        let program = move || {
            fork_and_work(child_traces);
            work();
        };
        let scenario = suite.add(format!("cupti-v2/fork/{name}"), program, check_work);
        scenario.simulated().env(VERSION, version).env(UNSHARED, unshared);
    }
    for version in [NEWEST, "130401"] {
        // Both subscribe as they load, and each would finalize if it were alone.
        let program = || {
            let plugin = open_plugin();
            fork_and_work(false);
            with_plugin_report(|| plugin(nothing));
            side_by_side(plugin);
        };
        let check = |run: &Run| run.equal("shared", check_pair(run), true);
        let scenario = suite.add(format!("cupti-v2/fork/pair-{version}"), program, check);
        scenario.simulated().summaries(2).with_lower_bounds().env(VERSION, version);
    }
}

/// Only callbacks can find the stream, and only records can time the replays.
fn work() {
    let lane = Gpu::open().lane();
    let graph = lane.capture(|| hidden("captured", &lane, MS));
    for _ in 0..5 {
        hidden("work", &lane, MS);
        lane.replay(&graph, 1);
        lane.sync();
    }
}

fn check_work(run: &Run) {
    run.measures("hidden[work]", 5, MS, Slack::QueueEmpty);
    run.times("busy", run.row("hidden[work]").busy_ns, MS, Slack::QueueFull);
    run.equal("replays", run.row("hidden[captured]").replay_samples, 5);
}

/// The child ends with no summary, so it checks its own figures.
fn fork_and_work(child_traces: bool) {
    let status = in_fork(|| {
        work();
        let report = gpu_timed::report();
        let row = report.functions.iter().find(|row| row.label.as_deref() == Some("work"));
        let row = row.expect("the child is timed");
        // Without records, the first call only finds the stream.
        assert_eq!(row.samples, if child_traces { 5 } else { 4 });
        assert_eq!(row.busy_ns.is_some(), child_traces);
        assert_eq!(format!("{:?}", report.notes).contains("sharing it"), !child_traces);
    });
    assert_eq!(status, 99 << 8);
}

type Plugin = extern "C" fn(work: extern "C" fn());

extern "C" fn nothing() {}

fn open_plugin() -> Plugin {
    // SAFETY: the library is this workspace's and is never closed, and this is the function's type.
    unsafe {
        let library = libloading::Library::new(built_library("libgpu_timed_plugin.so")).unwrap();
        *Box::leak(Box::new(library)).get::<Plugin>(b"plugin_step").unwrap()
    }
}

/// Each copy reads its settings at its first timed call.
fn with_plugin_report(first_call: impl FnOnce()) {
    let ours = std::env::var_os("GPU_TIMED_OUTPUT").unwrap();
    // SAFETY: replacing a value moves and frees nothing that another thread could be reading.
    let set = |path: &std::ffi::OsStr| unsafe { std::env::set_var("GPU_TIMED_OUTPUT", path) };
    set(PLUGIN_REPORT.as_ref());
    first_call();
    set(&ours);
}

/// Loads it into a process that is already using CUDA.
fn load_plugin() -> Plugin {
    start_timing();
    std::mem::forget(Gpu::open());
    let plugin = open_plugin();
    with_plugin_report(|| plugin(nothing));
    plugin
}

/// Another subscriber's forced flush hands over our unfinished record, which has no times.
fn forced_flush() {
    let lane = Gpu::open().lane();
    hidden("flushed", &lane, 300 * MS);
    // SAFETY: this is the function's type, and the simulated driver is also CUPTI.
    let flush = unsafe { culib().get::<extern "C" fn(u32) -> u32>(b"cuptiActivityFlushAll") };
    assert_eq!(flush.unwrap()(1), 0);
    lane.sync();
    work();
}

/// The copies time different kernels, so one that read the other's records would be wrong.
fn side_by_side(plugin: Plugin) {
    static LANE: OnceLock<Lane> = OnceLock::new();
    extern "C" fn spin() {
        LANE.wait().spin(3 * MS);
    }
    let lane = LANE.get_or_init(|| Gpu::open().legacy());
    for _ in 0..5 {
        plugin(spin);
        hidden("between", lane, 2 * MS);
    }
    lane.sync();
    work();
}

/// Returns whether the plugin, which subscribed second, got records too.
fn check_pair(run: &Run) -> bool {
    check_work(run);
    // A stall of the host can mark it as a lower bound, but must not change it.
    run.measures("hidden[between]", 5, 2 * MS, Slack::QueueEmpty);
    run.times("busy between", run.row("hidden[between]").busy_ns, 2 * MS, Slack::QueueFull);
    let report: Report = serde_json::from_str(&run.file(PLUGIN_REPORT)).unwrap_or_default();
    let row = report.functions.first().cloned().unwrap_or_default();
    run.equal("the plugin's calls", row.calls, 6);
    let longest = row.busy_ns.as_ref().map(|busy| busy.max.0);
    let has_note = report.notes.iter().any(|note| note.topic == Topic::Watching);
    run.equal("a note from the plugin", has_note, longest.is_none());
    match longest {
        Some(_) => run.times("the plugin's busy", row.busy_ns, 3 * MS, Slack::QueueFull),
        None => run.says("another profiler"),
    }
    longest.is_some()
}
