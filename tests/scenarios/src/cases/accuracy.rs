//! Readings against kernels whose true time is known.

use gpu_timed::gpu_timed;

use crate::host::{Gpu, Lane, MS, US, hidden, is_watched, named, pause, start_timing};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let scenario = suite.add("accuracy/spans", spans, check_spans);
    scenario.also_unwatched().alone();
    suite.add("accuracy/busy", busy, check_busy).alone();
    let scenario = suite.add("accuracy/kernels", kernels, check_kernels);
    scenario.env("GPU_TIMED_KERNELS", "1").alone();
}

const STREAMS: [&str; 3] = ["legacy", "per-thread", "non-blocking"];
/// Each kernel's name, its time, and how often it runs.
const SPINS: [(&str, u64, u64); 3] =
    [("20us", 20 * US, 60), ("1ms", MS, 15), ("200ms", 200 * MS, 1)];

fn spans() {
    let gpu = Gpu::open();
    start_timing();
    for (stream, lane) in STREAMS.iter().zip([gpu.legacy(), gpu.per_thread(), gpu.lane()]) {
        // The host gets ahead, so the GPU never waits for it.
        lane.spin(30 * MS);
        for (name, nanos, calls) in SPINS {
            let label = format!("{stream} {name}");
            (0..calls).for_each(|_| named(&label, &lane, nanos));
            if is_watched() && nanos == 20 * US {
                (0..calls).for_each(|_| hidden(&label, &lane, nanos));
            }
        }
        assert!(lane.is_busy(), "a timed call waited for the GPU");
        lane.sync();
    }
}

fn check_spans(run: &Run) {
    for stream in STREAMS {
        for (name, nanos, calls) in SPINS {
            let row = format!("named[{stream} {name}]");
            run.measures(&row, calls, nanos, Slack::QueueFull);
            let row = run.row(&row);
            run.equal("streams listed", row.streams.len(), 1);
            let is_named = row.streams.iter().all(|used| match stream {
                "non-blocking" => used.name.starts_with("stream "),
                kind => used.name.starts_with(kind),
            });
            run.expect(is_named, &format!("{stream}, not {:?}", row.streams));
            if run.is_watched && nanos == 20 * US {
                let row = format!("hidden[{stream} {name}]");
                run.measures(&row, calls, nanos, Slack::QueueFull);
            }
        }
    }
    let devices = run.report.processes.iter().flat_map(|one| &one.devices);
    let named_devices = devices.filter(|device| !device.name.is_empty());
    run.equal("devices", named_devices.count(), 1);
}

const COPY_BYTES: usize = 32 << 20;

#[gpu_timed]
fn host_bound(lane: &Lane) {
    pause(5 * MS);
    lane.spin(100 * US);
}

#[gpu_timed]
fn overlapping(first: &Lane, second: &Lane) {
    first.spin(2 * MS);
    second.spin(2 * MS);
}

#[gpu_timed(bytes = COPY_BYTES, label = label)]
fn transfer(label: &str, work: &dyn Fn()) {
    work();
}

fn busy() {
    let gpu = Gpu::open();
    let (lane, other) = (gpu.lane(), gpu.lane());
    let (to, from) = (gpu.allocate(COPY_BYTES), gpu.allocate(COPY_BYTES));
    let data = &*vec![1; COPY_BYTES].leak();
    for _ in 0..30 {
        named("100us", &lane, 100 * US);
        hidden("1ms", &lane, MS);
    }
    for _ in 0..30 {
        gpu.sync();
        host_bound(&lane);
    }
    for _ in 0..5 {
        gpu.sync();
        overlapping(&lane, &other);
    }
    let transfers: [(&str, &dyn Fn()); 3] = [
        ("upload", &|| lane.upload(from, data)),
        ("copy", &|| lane.copy(to, from, COPY_BYTES)),
        ("memset", &|| lane.zero(to, COPY_BYTES)),
    ];
    for (label, work) in transfers {
        (0..5).for_each(|_| transfer(label, work));
    }
}

fn check_busy(run: &Run) {
    for (name, truth) in [("named[100us]", 100 * US), ("hidden[1ms]", MS), ("host_bound", 100 * US)]
    {
        let row = run.row(name);
        let traced = row.busy_ns.as_ref().map_or(0, |busy| busy.count);
        run.expect(traced < 15, "a small share of calls to be traced");
        run.times(&format!("{name} busy"), row.busy_ns, truth, Slack::Nanos(US));
    }
    // The first calls come from kernel records, which begin with the kernel.
    let span = run.row("host_bound").gpu_ns.map_or(0, |gpu| gpu.p50.0);
    run.show(format!("host_bound {} µs", span / US));
    run.expect((5080 * US..5500 * US).contains(&span), "about 5.1 ms");
    run.says("host_bound is host-bound");

    let both = run.row("overlapping").busy_ns;
    run.times("overlapping busy", both, 2 * MS, Slack::QueueEmpty);

    for label in ["upload", "copy", "memset"] {
        let name = format!("transfer[{label}]");
        run.counts(&name, 5, &[]);
        let row = run.row(&name);
        let times = [row.gpu_ns, row.busy_ns].map(|stats| stats.map_or(0, |stats| stats.min.0));
        run.show(format!("{label} {} µs", times[0] / US));
        // No memory is faster than 16 TB/s.
        let least = COPY_BYTES as u64 / 16_000;
        run.expect(times[0].min(times[1]) > least, "the copy's time");
        let bytes = row.bytes.map(|bytes| bytes.amount as usize);
        run.equal("bytes", bytes, Some(5 * COPY_BYTES));
    }
}

#[gpu_timed(warmup = 2)]
fn layer(lane: &Lane, memory: u64) {
    lane.idle();
    lane.zero(memory, 1024);
    lane.copy(memory + 1024, memory, 1024);
    hidden("inner", lane, 200 * US);
    lane.idle();
}

fn kernels() {
    let gpu = Gpu::open();
    let (lane, memory) = (gpu.lane(), gpu.allocate(2048));
    for _ in 0..42 {
        layer(&lane, memory);
        lane.spin(50 * US);
    }
}

fn check_kernels(run: &Run) {
    let (layer, inner) = (run.row("layer"), run.row("hidden[inner]"));
    let mut calls: Vec<_> = layer.kernels.iter().map(|kernel| kernel.calls).collect();
    calls.sort_unstable();
    run.equal("runs of the copy, memset and kernel", calls, vec![40, 40, 80]);
    run.says("· idle<7>");
    let listed = inner.kernels.iter().map(|kernel| {
        let is_right = (200 * US..203 * US).contains(&(kernel.total_ns.0 / kernel.calls.max(1)));
        (kernel.name.as_str(), kernel.calls, is_right)
    });
    run.equal("inner kernels", listed.collect(), vec![("spin", 40, true)]);
    let traced = inner.busy_ns.as_ref().map(|busy| busy.count);
    run.equal("traced calls", traced, Some(40));
    run.times("inner busy", inner.busy_ns, 200 * US, Slack::Nanos(US));
    run.times("layer busy", layer.busy_ns, 200 * US, Slack::Nanos(15 * US));
}
