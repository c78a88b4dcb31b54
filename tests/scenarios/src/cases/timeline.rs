//! Host and GPU times on one clock.

use gpu_timed::report::{CallSpan, GpuSpan, Nanos};

use crate::host::{Gpu, MS, US, hidden, is_watched, named, pause};
use crate::runner::{Run, Suite, Target};

pub fn add(suite: &mut Suite) {
    for (name, rounds, rest) in [("timeline/streams", 30, 5 * MS), ("soak/timeline", 130, 500 * MS)]
    {
        let program = move || overlap(rounds, rest);
        let scenario = suite.add(name, program, move |run| check(run, rounds));
        scenario.env("GPU_TIMED_OUTPUT", "report.json,run.trace.json");
        scenario.env("GPU_SIM_REAL_CLOCK", "1").alone();
        if name.starts_with("soak") {
            scenario.long();
        } else {
            scenario.also_unwatched();
        }
    }
}

const KERNEL: u64 = 3 * MS;

/// Each call meets an idle stream, so its span starts as early as it can.
fn overlap(rounds: u64, rest: u64) {
    let gpu = Gpu::open();
    let (first, second) = (gpu.lane(), gpu.lane());
    let other = if is_watched() { hidden } else { named };
    for _ in 0..rounds {
        named("first", &first, KERNEL);
        other("second", &second, KERNEL);
        gpu.sync();
        pause(rest);
    }
}

fn check(run: &Run, rounds: u64) {
    let timeline = run.report.timeline.clone().unwrap_or_default();
    run.equal("streams", timeline.streams.len(), 2);
    let mut calls = timeline.calls;
    calls.sort_by_key(|call| call.start_ns);
    let spans: Vec<_> = calls.iter().map(|call| call.gpu.len()).collect();
    if spans != vec![1; 2 * rounds as usize] {
        return run.fail(format!("expected one GPU span for each call, not {spans:?}"));
    }
    let is_whole = |span: GpuSpan| span.end_ns.since(span.start_ns).0 >= KERNEL - US;
    let are_whole = calls.iter().all(|call| is_whole(call.gpu[0]));
    run.expect(are_whole, "each span to last as long as its kernel");
    check_overlap(run, &calls);
    check_starts(run, &calls);
}

/// Load can hold up the host, so its own times say in which rounds the kernels ran together.
fn check_overlap(run: &Run, calls: &[CallSpan]) {
    let overlap = |pair: &[CallSpan]| {
        let (first, second) = (pair[0].gpu[0], pair[1].gpu[0]);
        first.start_ns.max(second.start_ns) < first.end_ns.min(second.end_ns)
    };
    let is_quick = |round: &&[CallSpan]| round[1].end_ns.since(round[0].start_ns).0 < KERNEL / 2;
    let quick: Vec<_> = calls.chunks(2).filter(is_quick).collect();
    run.expect(!quick.is_empty(), "a round whose calls came together");
    run.expect(quick.into_iter().all(overlap), "the streams to overlap in each such round");
    run.expect(!calls[1..].chunks_exact(2).any(overlap), "no overlap across a sync");
}

fn check_starts(run: &Run, calls: &[CallSpan]) {
    let micros_after = |moment: fn(&CallSpan) -> Nanos| {
        let delay = |call: &CallSpan| call.gpu[0].start_ns.0 as f64 - moment(call).0 as f64;
        let mut delays: Vec<_> = calls.iter().map(|call| delay(call) / 1e3).collect();
        delays.sort_by(f64::total_cmp);
        [0, delays.len() / 2, delays.len() - 1].map(|at| delays[at])
    };
    let [least, median, _] = micros_after(|call| call.start_ns);
    run.show(format!(
        "spans start {least:.1} µs after their calls at least, {median:.1} µs at the median"
    ));
    run.expect(least >= -10.0, "no span to start 10 µs before its call");
    match run.target {
        Target::Gpu => run.expect(median < 200.0, "spans to start promptly"),
        // Load can stretch a call, but an idle simulated stream starts before the call returns.
        // The margin is for the host's clock, which is calibrated less well on a busy machine.
        Target::Simulator => {
            let [.., latest] = micros_after(|call| call.end_ns);
            run.expect(latest < 1_000.0, "no span to start 1 ms after its call returned");
        }
    }
}
