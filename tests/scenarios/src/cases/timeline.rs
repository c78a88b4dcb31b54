//! Host and GPU times on one clock.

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
    let (mut spans, mut delays) = (Vec::new(), Vec::new());
    for call in &timeline.calls {
        for span in &call.gpu {
            spans.push((span.start_ns, span.end_ns));
            delays.push(span.start_ns.0.cast_signed() - call.start_ns.0.cast_signed());
        }
    }
    run.equal("GPU spans", spans.len() as u64, 2 * rounds);
    let is_whole = spans.iter().all(|(start, end)| end.since(*start).0 >= KERNEL - US);
    run.expect(is_whole, "each span to last as long as its kernel");
    spans.sort_unstable();
    let overlap = spans.windows(2).any(|pair| pair[1].0 < pair[0].1);
    run.expect(overlap, "the streams to overlap");

    delays.sort_unstable();
    let [least, median] =
        [0, delays.len() / 2].map(|at| delays.get(at).map_or(0.0, |&ns| ns as f64 / 1e3));
    run.show(format!(
        "spans start {least:.1} µs after their calls at least, {median:.1} µs at the median"
    ));
    run.expect(least >= -10.0, "no span to start 10 µs before its call");
    // The simulator's real clock is at the mercy of the machine's load.
    run.expect(run.target == Target::Simulator || median < 200.0, "spans to start promptly");
}
