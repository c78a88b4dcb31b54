//! Long runs, and what happens past each stated limit.

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::process::{allocated_mb, peak_resident_mb, resident_mb};
use crate::host::{
    FOR_EVER, Gpu, Lane, MS, US, hidden, named, named_idle, on_threads, simulator, start_timing,
};
use crate::runner::{Run, Slack, Suite};

const PENDING_CALLS: u64 = 65_536;
const DEPTH: u64 = 128;
const LABELS: usize = 256;
const NODES: usize = 8_192;

const SHORT_CALLS: u64 = 160_000;
const SOAK_CALLS: u64 = 10_000_000;

pub fn add(suite: &mut Suite) {
    for (group, calls) in [("limits", SOAK_CALLS / 10), ("soak", SOAK_CALLS)] {
        let check = move |run: &Run| run.has_host_time_only("tiny", calls, Reason::NoDriver);
        let scenario = suite.add(format!("{group}/host-only"), move || host_only(calls), check);
        scenario.host_only().measuring_all().is_long = calls == SOAK_CALLS;
    }
    let check = |run: &Run| check_threads(run, SHORT_CALLS);
    suite.add("limits/threads", threads, check).also_unwatched().measuring_all();
    suite.add("limits/memory", memory, check).also_unwatched().measuring_all();
    let check = |run: &Run| check_threads(run, SOAK_CALLS);
    suite.add("soak/threads", soak, check).also_unwatched().measuring_all().alone().long();
    let scenario = suite.add("limits/stalled-stream", stalled, check_stalled);
    // A real driver blocks the host's own launches long before the limit.
    scenario
        .also_unwatched()
        .simulated()
        .measuring_all()
        .with_unfinished()
        .env("GPU_TIMED_EXIT_WAIT", "100ms");
    let scenario = suite.add("limits/depth-and-labels", deep_and_wide, check_deep_and_wide);
    scenario.also_unwatched();
    suite.add("limits/rows", rows, check_rows).simulated();
}

#[gpu_timed]
fn tiny() {}

fn host_only(calls: u64) {
    (0..calls / 10).for_each(|_| tiny());
    let before = resident_mb();
    (calls / 10..calls).for_each(|_| tiny());
    let grown = resident_mb() - before;
    let _ = gpu_timed::report();
    println!("grew {grown:.1} MB, peak {:.1} MB", peak_resident_mb());
    assert!(grown < 2.0 && peak_resident_mb() < 40.0);
}

#[gpu_timed(stream = lane.stream)]
fn batch(lane: &Lane) {
    (0..9).for_each(|_| hidden("item", lane, 0));
}

/// Makes `calls` calls, a thousand between syncs.
fn batches(lane: &Lane, calls: u64) {
    for _ in 0..calls / 1_000 {
        (0..100).for_each(|_| batch(lane));
        lane.sync();
    }
}

fn batches_on_threads(lanes: &[Lane; 8], calls: u64) {
    on_threads(8, |thread| batches(&lanes[thread as usize], calls / 8));
}

fn threads() {
    let gpu = Gpu::open();
    batches_on_threads(&[(); 8].map(|()| gpu.lane()), SHORT_CALLS);
}

/// Compares memory after a tenth of the calls with memory after all of them.
fn soak() {
    let gpu = Gpu::open();
    let lanes = [(); 8].map(|()| gpu.lane());
    let make = |calls: u64| {
        batches_on_threads(&lanes, calls);
        let (free, _) = gpu.context.mem_get_info().unwrap();
        (resident_mb(), free as f64 / 1e6)
    };
    let (first, last) = (make(SOAK_CALLS / 10), make(SOAK_CALLS - SOAK_CALLS / 10));
    let (host, device) = (last.0 - first.0, first.1 - last.1);
    println!("host grew {host:.1} MB, device {device:.1} MB");
    assert!(host < 16.0 && device < 16.0);
}

/// Pools grow with the backlog, which depends on the machine's load. A report after each thousand
/// calls caps it, so that even a short run shows a leak of 16 bytes a call.
fn memory() {
    let lane = Gpu::open().lane();
    let make = |calls: u64| {
        for _ in 0..calls / 1_000 {
            batches(&lane, 1_000);
            let _ = gpu_timed::report();
        }
        (allocated_mb(), simulator::live_objects().unwrap_or(0))
    };
    let (first, last) = (make(SHORT_CALLS / 4), make(SHORT_CALLS - SHORT_CALLS / 4));
    let (grown, objects) = (last.0 - first.0, last.1.saturating_sub(first.1));
    println!("grew {grown:.2} MB and {objects} driver objects");
    assert!(grown < 1.5, "memory is kept for each call");
    assert!(objects <= 2_000, "more events than a thousand calls can need");
}

fn check_threads(run: &Run, calls: u64) {
    run.counts("batch", calls / 10, &[]);
    run.counts("hidden[item]", calls - calls / 10, &[]);
}

const STALLED_CALLS: u64 = PENDING_CALLS + 20_000;

fn stalled() {
    let gpu = Gpu::open();
    let (stuck, moving) = (gpu.lane(), gpu.lane());
    start_timing();
    stuck.spin(FOR_EVER);
    named("stuck", &stuck, US);
    // One stalled stream does not hold up the reading of another.
    (0..5).for_each(|_| named("moving", &moving, MS));
    moving.sync();
    let _ = gpu_timed::report();
    (1..STALLED_CALLS).for_each(|_| named("stuck", &stuck, US));
    println!("peak {:.1} MB", peak_resident_mb());
    assert!(peak_resident_mb() < 100.0);
    std::process::exit(0);
}

fn check_stalled(run: &Run) {
    run.measures("named[moving]", 5, MS, Slack::QueueEmpty);
    let row = run.row("named[stuck]");
    let [kept, turned_away] = [Reason::Unfinished, Reason::Backlog]
        .map(|reason| row.unmeasured.get(&reason).copied().unwrap_or(0));
    run.equal("calls", kept + turned_away, STALLED_CALLS);
    let is_at_limit = (PENDING_CALLS * 99 / 100..=PENDING_CALLS).contains(&kept);
    run.expect(is_at_limit, &format!("{PENDING_CALLS} pending calls, not {kept}"));
    run.says("65,536");
}

#[gpu_timed(stream = lane.stream)]
fn descend(lane: &Lane, depth: u64) {
    match depth {
        1 => lane.spin(MS),
        _ => descend(lane, depth - 1),
    }
}

fn deep_and_wide() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    descend(&lane, 2_000);
    hidden("afterwards", &lane, MS);
    let label = |request: u64| named_idle(&request.to_string(), &lane);
    (0..5_000).for_each(label);
    let before = resident_mb();
    (5_000..50_000).for_each(label);
    assert!(resident_mb() - before < 2.0, "labels are kept");
    label(0);
}

fn check_deep_and_wide(run: &Run) {
    run.counts("descend", DEPTH, &[(Reason::TooDeep, 2_000 - DEPTH)]);
    run.reads("descend", MS, Slack::Nanos(MS));
    run.expect(run.paths().contains(&"hidden[afterwards]".into()), "a root row");
    let lost = 50_000 - LABELS as u64;
    run.counts("named_idle[(past limit)]", 0, &[(Reason::TooManyRows, lost)]);
    run.equal("the first label", run.row("named_idle[0]").calls, 2);
    run.says("128 deep");
    run.says("256 labels");
}

#[gpu_timed(stream = lane.stream, label = group)]
fn group(group: usize, lane: &Lane) {
    (0..100).for_each(|item| hidden(&item.to_string(), lane, US));
}

fn rows() {
    let lane = Gpu::open().lane();
    (0..100).for_each(|index| group(index, &lane));
}

fn check_rows(run: &Run) {
    let nodes = run.report.tree.len();
    // Each function may add a row for the calls past the limit.
    run.expect((NODES - 2..=NODES + 2).contains(&nodes), &format!("{NODES} nodes, not {nodes}"));
    let calls = run.report.functions.iter().map(|row| row.calls);
    run.equal("calls", calls.sum(), 10_100_u64);
    run.says("8,192 rows");
}
