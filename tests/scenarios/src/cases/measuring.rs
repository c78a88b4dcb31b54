//! Warm-up, nesting, contexts and the report's own functions.

use std::sync::Barrier;

use cudarc::driver::{CudaContext, result};
use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;
use serde_json::Value;

use crate::host::{
    Gpu, Lane, MS, US, current_context, hidden, is_watched, named, on_threads, pause, start_timing,
};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let mut add = |name: &str, program: fn(), check: fn(&Run), is_alone| {
        let scenario = suite.add(format!("measuring/{name}"), program, check);
        scenario.also_unwatched().is_alone = is_alone;
    };
    add("in-flight", in_flight, check_in_flight, true);
    add("warm-up", warm_up, check_warm_up, true);
    add("nesting", nesting, check_nesting, true);
    add("no-work", no_work, check_no_work, false);
    add("contexts", contexts, check_contexts, false);
    add("report-and-reset", report_and_reset, check_reset, false);
    add("before-init", before_init, check_before_init, false);
    let scenario = suite.add("measuring/devices", devices, check_devices);
    scenario.also_unwatched().simulated();
}

fn in_flight() {
    let gpu = Gpu::open();
    let (lane, other) = (gpu.lane(), gpu.lane());
    named("long", &lane, 200 * MS);
    assert!(lane.is_busy(), "the call waited for its kernel");
    hidden("once", &other, 200 * MS);
}

fn check_in_flight(run: &Run) {
    run.measures("named[long]", 1, 200 * MS, Slack::QueueEmpty);
    if run.is_watched {
        run.measures("hidden[once]", 1, 200 * MS, Slack::QueueEmpty);
    } else {
        run.has_host_time_only("hidden[once]", 1, Reason::NoStream);
        run.says("stream = ");
    }

    let json: Value = serde_json::from_str(&run.file("report.json")).unwrap_or_default();
    run.equal("format", json["format"].as_u64(), Some(1));
    let mut rows = json["functions"].as_array().into_iter().flatten();
    let row = rows.find(|row| row["label"] == "long").unwrap_or(&Value::Null);
    let name = row["name"].as_str();
    run.equal("name", name, Some("scenarios::host::named"));
    let counts = ["calls", "warmup_calls", "samples"].map(|key| row[key].as_u64());
    run.equal("counts", counts, [1, 0, 1].map(Some));
    run.expect(row["unmeasured"].is_object(), "unmeasured in the JSON");
    run.equal("busy_ns is null", row["busy_ns"].is_null(), !run.is_watched);
    for key in ["total", "mean", "stddev", "min", "p50", "p95", "p99", "max"] {
        let is_there = row["gpu_ns"][key].is_number() && row["host_ns"][key].is_number();
        run.expect(is_there, &format!("{key} in the JSON"));
    }
}

#[gpu_timed(warmup = 5, stream = lane.stream, label = label)]
fn warming(label: &str, lane: &Lane, nanos: u64) {
    lane.spin(nanos);
}

#[gpu_timed(warmup = 2, stream = lane.stream)]
fn warming_caller(lane: &Lane) {
    named("in warm-up", lane, 100 * US);
}

fn warm_up() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    for call in 0..25 {
        warming("one thread", &lane, if call < 5 { 20 * MS } else { MS });
    }
    (0..3).for_each(|_| warming("too few", &lane, MS));
    (0..7).for_each(|_| warming_caller(&lane));
    lane.sync();

    let barrier = Barrier::new(8);
    on_threads(8, |thread| {
        let lane = gpu.lane();
        if thread < 5 {
            warming("threads", &lane, 20 * MS);
        }
        lane.sync();
        barrier.wait();
        (0..5).for_each(|_| warming("threads", &lane, MS));
        lane.sync();
        barrier.wait();
        (0..50).for_each(|_| warming("race", &lane, US));
    });
}

fn check_warm_up(run: &Run) {
    for (name, warm, samples) in [
        ("warming[one thread]", 5, 20),
        ("warming[threads]", 5, 40),
        ("warming[race]", 5, 395),
        ("warming[too few]", 3, 0),
        ("named[in warm-up]", 2, 5),
    ] {
        run.equal(name, run.row(name).warmup_calls, warm);
        run.counts(name, samples, &[]);
    }
    run.reads("warming[one thread]", MS, Slack::QueueFull);
    run.stays_under("warming[threads]", 19 * MS);
    let cold = run.row("warming[one thread]").warmup;
    run.times("cold", cold.gpu_ns, 20 * MS, Slack::QueueEmpty);
    let first = cold.first_gpu_ns.unwrap_or_default();
    run.expect(first.0 >= 19 * MS, "the first call's time");
    let only = run.row("warming[too few]").warmup.gpu_ns;
    run.times("warm-up only", only, MS, Slack::QueueEmpty);
    run.says("warm-up only");
}

#[gpu_timed(stream = lane.stream)]
fn recurse(lane: &Lane, depth: u32) {
    lane.spin(MS);
    if depth > 1 {
        recurse(lane, depth - 1);
    }
}

#[gpu_timed(stream = lane.stream)]
fn ping(lane: &Lane, depth: u32) {
    lane.spin(MS);
    if depth > 1 {
        pong(lane, depth - 1);
    }
}

#[gpu_timed]
fn pong(lane: &Lane, depth: u32) {
    ping(lane, depth);
}

#[gpu_timed(stream = lane.stream)]
fn outer(lane: &Lane) {
    lane.spin(2 * MS);
    (0..100).for_each(|_| hidden("inner", lane, 100 * US));
}

fn nesting() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    start_timing();
    lane.spin(400 * MS);
    recurse(&lane, 10);
    ping(&lane, 3);
    outer(&lane);
    let unfinished = |row: &gpu_timed::report::Function| row.samples == 0;
    let report = gpu_timed::report();
    assert!(report.functions.iter().all(unfinished), "a call waited");
}

fn check_nesting(run: &Run) {
    for (name, calls, truth) in [("recurse", 10, 10 * MS), ("ping", 3, 3 * MS)] {
        run.counts(name, calls, &[]);
        let total = run.row(name).gpu_ns.map_or(0, |gpu| gpu.total.0);
        run.show(format!("{name} total {} µs", total / US));
        let is_right = (truth..truth + 100 * US).contains(&total);
        run.expect(is_right, &format!("{name} to total {truth} ns"));
    }
    run.measures("hidden[inner]", 100, 100 * US, Slack::QueueFull);
    run.measures("outer", 1, 12 * MS, Slack::Nanos(600 * US));
    let paths = run.paths();
    for path in ["outer/hidden[inner]", "ping/pong/ping", "recurse"] {
        run.expect(paths.contains(&path.into()), &format!("{path} in {paths:?}"));
    }
    run.says("(self)");
    run.expect(
        run.report.never_called.iter().any(|name| name.ends_with("::warming"))
            && !run.report.never_called.iter().any(|name| name.ends_with("::pong")),
        "never_called to list only functions that were not called",
    );
}

#[gpu_timed]
fn thinks() {
    pause(2 * MS);
}

#[gpu_timed(stream = lane.stream)]
fn sometimes(lane: &Lane, has_work: bool) {
    if has_work {
        lane.spin(MS);
    }
}

fn no_work() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    for call in 0..10 {
        lane.spin(MS);
        thinks();
        if is_watched() {
            sometimes(&lane, call % 2 == 1);
        }
    }
}

fn check_no_work(run: &Run) {
    let least = run.row("thinks").host_ns.map_or(0, |host| host.min.0);
    run.expect(least >= 2 * MS, "the host time of `thinks`");
    if run.is_watched {
        run.has_host_time_only("thinks", 10, Reason::NoGpuWork);
        run.says("queued nothing");
        run.counts("sometimes", 5, &[(Reason::NoGpuWork, 5)]);
        run.reads("sometimes", MS, Slack::QueueEmpty);
    } else {
        run.has_host_time_only("thinks", 10, Reason::NoStream);
    }
}

/// Leaves the current context as it finds it.
#[gpu_timed(stream = lane.stream, label = label)]
fn visit(label: usize, lane: &Lane, expected: Option<cudarc::driver::sys::CUcontext>) {
    assert_eq!(current_context(), expected, "the context on entry");
    lane.spin(MS);
    // SAFETY: the context is alive or null.
    unsafe { result::ctx::set_current(expected.unwrap_or_default()).unwrap() };
}

fn in_turn(gpus: &[Gpu; 2]) {
    let lanes = [gpus[0].lane(), gpus[1].legacy()];
    for round in 0..12 {
        for (index, lane) in lanes.iter().enumerate() {
            let current = gpus.get(round % 3).map(|gpu| gpu.context.cu_ctx());
            // SAFETY: the context is alive or null.
            unsafe { result::ctx::set_current(current.unwrap_or_default()).unwrap() };
            let current = current_context();
            visit(index, lane, current);
            assert_eq!(current_context(), current, "the context on return");
        }
    }
    gpus.iter().for_each(Gpu::sync);
    let current = current_context();
    let _ = gpu_timed::report();
    assert_eq!(current_context(), current, "the context after report()");
}

fn contexts() {
    in_turn(&[Gpu::open(), Gpu::open_separate()]);
}

fn check_contexts(run: &Run) {
    run.measures("visit[0]", 12, MS, Slack::QueueEmpty);
    run.measures("visit[1]", 12, MS, Slack::QueueEmpty);
}

fn devices() {
    in_turn(&[0, 1].map(|device| Gpu::with(CudaContext::new(device).unwrap())));
}

fn check_devices(run: &Run) {
    check_contexts(run);
    for device in 0..2 {
        let streams = run.row(&format!("visit[{device}]")).streams;
        let devices = streams.iter().map(|stream| stream.device).collect();
        run.equal("devices", devices, vec![device]);
    }
}

fn report_and_reset() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    (0..8).for_each(|_| warming("step", &lane, MS));
    lane.sync();
    warming("step", &lane, 500 * MS);
    let report = gpu_timed::report();
    assert!(lane.is_busy(), "report() waited for the GPU");
    let row = &report.functions[0];
    assert_eq!((row.calls, row.samples), (9, 3), "{row:?}");
    assert_eq!(row.unmeasured.get(&Reason::Unfinished), Some(&1));
    assert!(report.to_string().contains("warming"));

    gpu_timed::reset();
    assert!(gpu_timed::report().functions.iter().all(|row| row.calls == 0));
    (0..4).for_each(|_| warming("step", &lane, 2 * MS));
}

fn check_reset(run: &Run) {
    run.equal("calls", run.row("warming[step]").calls, 4);
    run.measures("warming[step]", 4, 2 * MS, Slack::QueueFull);
}

/// An exit hook registered here would find the driver gone.
#[gpu_timed]
fn load_model() -> Gpu {
    Gpu::open()
}

fn before_init() {
    start_timing();
    let lane = load_model().lane();
    (0..3).for_each(|_| named("after", &lane, 50 * MS));
    std::process::exit(0);
}

fn check_before_init(run: &Run) {
    run.equal("calls", run.row("load_model").calls, 1);
    run.measures("named[after]", 3, 50 * MS, Slack::QueueEmpty);
}
