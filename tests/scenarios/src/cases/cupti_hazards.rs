//! Where CUPTI is unsafe or untrue, the host runs on, no figure is wrong, and a note says why.

use gpu_timed::gpu_timed;
use gpu_timed::report::{Reason, Topic};

use crate::host::{Gpu, Lane, MS, hidden, named, simulator};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let both = || {
        simulator::replace_timestamps();
        simulator::replace_buffers();
    };
    for (name, mishap) in [
        ("fatal-error", simulator::fail_cupti as fn()),
        ("other-timestamps", simulator::replace_timestamps),
        ("other-profiler", both),
    ] {
        let scenario = suite.add(format!("cupti/{name}"), move || around_mishap(mishap), check);
        scenario.simulated().with_notes();
    }
    let scenario = suite.add("cupti/first-release", || around_mishap(|| ()), check);
    scenario.simulated().with_notes().env("GPU_SIM_CUPTI_VERSION", "130000");

    let check = |run: &Run| {
        run.measures("cooperate", 5, MS, Slack::QueueEmpty);
        run.equal("notes", run.topics(), vec![Topic::Watching]);
    };
    let scenario = suite.add("cupti/mps-before-hopper", cooperative, check);
    scenario.simulated().with_notes().env("GPU_SIM_MPS", "1").env("GPU_SIM_CAPABILITY", "80");
    let check = |run: &Run| run.times("busy", run.row("cooperate").busy_ns, MS, Slack::QueueFull);
    suite.add("cupti/mps-on-hopper", cooperative, check).simulated().env("GPU_SIM_MPS", "1");
}

/// Only records can time it.
#[gpu_timed(label = label)]
fn two_streams(label: &str, lanes: &[Lane; 2]) {
    for lane in lanes {
        lane.spin(MS);
    }
}

fn work(label: &str, gpu: &Gpu) {
    let lanes = [gpu.lane(), gpu.lane()];
    let graph = lanes[0].capture(|| hidden(&format!("{label}, captured"), &lanes[0], MS));
    for _ in 0..5 {
        named(label, &lanes[0], MS);
        hidden(label, &lanes[0], MS);
        lanes[0].replay(&graph, 1);
        gpu.sync();
        two_streams(label, &lanes);
        gpu.sync();
    }
}

/// A detached CUPTI does not announce the reset, and the old context's events are then stale.
fn around_mishap(mishap: fn()) {
    let gpu = Gpu::open();
    work("before", &gpu);
    mishap();
    work("after", &gpu);
    let _ = gpu_timed::report();
    let lane = gpu.lane();
    named("pending", &lane, MS);
    work("new context", &gpu.reset([lane]));
}

/// Every call's work takes a millisecond.
fn check(run: &Run) {
    for row in &run.report.functions {
        let name = format!("{} {:?}", row.name, row.label);
        for stats in [&row.gpu_ns, &row.busy_ns].into_iter().flatten() {
            run.times(&name, Some(stats.clone()), MS, Slack::QueueEmpty);
        }
    }
    // A takeover shows only in what becomes of the next records.
    run.loses_at_most("named[after]", 5, 1, &[Reason::NoRecords]);
    run.expect(run.topics().contains(&Topic::Watching), "a note about watching");
}

#[gpu_timed(stream = lane.stream)]
fn cooperate(lane: &Lane) {
    lane.spin_cooperative(MS);
}

/// The untimed launches come when records might be on for the timed ones.
fn cooperative() {
    let lane = Gpu::open().lane();
    for _ in 0..5 {
        named("plain", &lane, MS);
        lane.spin_cooperative(MS);
        cooperate(&lane);
    }
    lane.sync();
}
