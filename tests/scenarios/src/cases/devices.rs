//! What a report says of the GPUs: their peak bandwidth, and whether they were throttled.

use std::time::{Duration, Instant};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUdeviceptr, culib};
use gpu_timed::gpu_timed;
use gpu_timed::report::{Throttle, Throttling};

use super::exits::in_fork;
use crate::host::{Gpu, Lane, MS, hidden, named, pause, process, soon};
use crate::runner::{Driver, Ending, Run, Suite, Target};

/// NVML's fields.
const POWER_CAP: u32 = 74;
const OLD_THERMAL: u32 = 75;
const SYNC_BOOST: u32 = 76;
const LOW_UTILIZATION: u32 = 78;
const APPLICATION_CLOCKS: u32 = 80;
const THERMAL: u32 = 269;
const HARDWARE_THERMAL: u32 = 270;
const POWER_BRAKE: u32 = 271;

/// Far more than any cache holds.
const COPY_BYTES: usize = 256 << 20;

pub fn add(suite: &mut Suite) {
    suite.add("devices/peak-bandwidth", copies, check_peak).env("GPU_TIMED_KERNELS", "1").alone();
    let check = |run: &Run| {
        run.equal("peak", run.report.processes[0].devices[0].peak_bytes_per_second, None);
        run.is_silent_on("of peak");
    };
    let scenario = suite.add("devices/peak-bandwidth/integrated", copies, check);
    scenario.env("GPU_SIM_INTEGRATED", "1").env("GPU_TIMED_KERNELS", "1");
    scenario.simulated().with_notes();

    suite.add("devices/nvml-is-read", || work_for(3000), check_read).also_unwatched().alone();
    add_throttled(suite);
    add_unthrottled(suite);
}

fn add_throttled(suite: &mut Suite) {
    for (name, field, cause, advice) in [
        ("power-cap", POWER_CAP, Throttle::PowerCap, "nvidia-smi -lgc"),
        ("sync-boost", SYNC_BOOST, Throttle::SyncBoost, "group's slowest GPU"),
        ("thermal", THERMAL, Throttle::Thermal, "cooling"),
        ("hardware-thermal", HARDWARE_THERMAL, Throttle::HardwareThermal, "cooling"),
        ("power-brake", POWER_BRAKE, Throttle::PowerBrake, "power supply"),
        ("old-driver", OLD_THERMAL, Throttle::Thermal, "cooling"),
    ] {
        let program = move || {
            throttle(0, field, true);
            work_for(1300);
        };
        let check = move |run: &Run| {
            run.equal("causes", causes(run), vec![cause]);
            run.says("throttled: GPU 0 was slowed by");
            run.says(advice);
            let counted = throttling(run).throttled_ns.len();
            run.equal("causes counted", counted, if field == OLD_THERMAL { 3 } else { 5 });
        };
        let scenario = suite.add(format!("devices/throttled/{name}"), program, check).simulated();
        scenario.env("GPU_SIM_NVML_OLD", if field == OLD_THERMAL { "1" } else { "0" });
    }
    let check = |run: &Run| run.says("throttled: GPU 1 was slowed by its power cap");
    suite.add("devices/throttled/second-gpu-from-records", second_gpu, check).simulated();
    let program = || {
        throttle(0, POWER_CAP, true);
        work_for(1300);
        process::die_of(libc::SIGTERM);
    };
    let scenario = suite.add("devices/throttled/signal", program, |run| run.says("throttled:"));
    scenario.simulated().ends(Ending::Signal(libc::SIGTERM));
}

fn add_unthrottled(suite: &mut Suite) {
    let check = |run: &Run| {
        run.expect(throttling(run).observed_ns.0 > 0, "NVML to be read");
        run.equal("causes", causes(run), Vec::new());
        run.is_silent_on("throttled");
    };
    let program = || {
        throttle(0, LOW_UTILIZATION, true);
        throttle(0, APPLICATION_CLOCKS, true);
        throttle(1, POWER_CAP, true);
        work_for(1300);
    };
    suite.add("devices/unthrottled/other-causes-and-gpus", program, check).simulated();
    suite.add("devices/unthrottled/after-a-reset", throttled_before_a_reset, check).simulated();
    suite.add("devices/unthrottled/many-reports", many_reports, check).simulated();

    let program = || {
        work_for(100);
        assert_eq!(nvml_readings(), 0);
    };
    suite.add("devices/nvml/not-in-a-short-run", program, |_| ()).simulated();
    let check = |run: &Run| {
        run.equal("throttling", &run.report.processes[0].devices[0].throttling, &None);
        run.is_silent_on("NVML");
    };
    let scenario = suite.add("devices/nvml/missing", || work_for(800), check);
    scenario.driver(Driver::Lacking(&["nvmlInit_v2"]));
    // Both outlast the runner's patience.
    for (name, knob) in [("start", "GPU_SIM_NVML_START_MS"), ("reading", "GPU_SIM_NVML_READ_MS")] {
        let scenario = suite.add(format!("devices/nvml/stuck-{name}"), beside_stuck_nvml, check);
        scenario.env(knob, "600000").simulated();
    }
}

#[gpu_timed(stream = lane.stream, bytes = 2 * COPY_BYTES, warmup = 1)]
fn copy(lane: &Lane, to: CUdeviceptr, from: CUdeviceptr) {
    lane.copy(to, from, COPY_BYTES);
}

fn copies() {
    let gpu = Gpu::open();
    let (lane, to, from) = (gpu.lane(), gpu.allocate(COPY_BYTES), gpu.allocate(COPY_BYTES));
    (0..10).for_each(|_| copy(&lane, to, from));
    lane.sync();
}

fn check_peak(run: &Run) {
    let peak = run.report.processes[0].devices[0].peak_bytes_per_second.unwrap_or(0);
    let bytes = run.row("copy").bytes.unwrap_or_default();
    let share = bytes.amount * 1e9 / bytes.gpu_ns.0 as f64 / peak as f64;
    run.show(format!("peak {:.0} GB/s, a copy reaches {:.0}%", peak as f64 / 1e9, share * 100.0));
    match run.target {
        Target::Simulator => run.equal("peak", peak, 3_352_320_000_000),
        Target::Gpu => run.expect((0.5..1.0).contains(&share), "a copy to come near the peak"),
    }
    run.says(&format!("({:.0}% of peak)", share * 100.0));
}

/// Starts or stops one of the simulated NVML's counters.
fn throttle(device: u32, field: u32, is_on: bool) {
    // SAFETY: this is its type, and cudarc never unloads the driver.
    let set = unsafe { culib().get::<extern "C" fn(u32, u32, bool)>(b"simThrottle") };
    set.expect("the simulator")(device, field, is_on);
}

fn nvml_readings() -> u64 {
    // SAFETY: this is its type, and cudarc never unloads the driver.
    unsafe { culib().get::<extern "C" fn() -> u64>(b"simNvmlReadings") }.expect("the simulator")()
}

fn repeat_for(millis: u64, work: impl Fn()) {
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(millis) {
        work();
    }
}

fn step(lane: &Lane) {
    named("step", lane, 10 * MS);
    lane.sync();
}

fn work_for(millis: u64) {
    let lane = Gpu::open().lane();
    repeat_for(millis, || step(&lane));
}

fn throttling(run: &Run) -> Throttling {
    run.report.processes[0].devices[0].throttling.clone().unwrap_or_default()
}

/// Those that took any time, which must be nearly all that was observed.
fn causes(run: &Run) -> Vec<Throttle> {
    let Throttling { observed_ns, mut throttled_ns, .. } = throttling(run);
    throttled_ns.retain(|_, time| time.0 > 0);
    let are_whole = throttled_ns.values().all(|time| time.0 > observed_ns.0 / 10 * 8);
    run.expect(are_whole, &format!("{throttled_ns:?} to be about {observed_ns:?}"));
    throttled_ns.into_keys().collect()
}

fn check_read(run: &Run) {
    let (process, throttling) = (&run.report.processes[0], throttling(run));
    let (observed, wall) = (throttling.observed_ns.0 / MS, process.wall_ns.0 / MS);
    let peak = process.devices[0].peak_bytes_per_second.unwrap_or(0) as f64 / 1e9;
    run.show(format!("peak {peak:.0} GB/s; observed {observed} of {wall} ms"));
    run.show(format!("{:?}", throttling.throttled_ns));
    run.expect((1..=wall).contains(&observed), "NVML to be read twice");
    run.expect(
        throttling.throttled_ns.contains_key(&Throttle::PowerCap),
        "the power cap's counter",
    );
}

/// A row's first call is timed from records, and the worker never asks about a per-thread stream.
fn second_gpu() {
    throttle(1, POWER_CAP, true);
    let lane = Gpu::with(CudaContext::new(1).unwrap()).per_thread();
    for row in 0..15 {
        hidden(&row.to_string(), &lane, 10 * MS);
        lane.sync();
        // CUPTI gives a buffer back only when all its work has finished.
        pause(80 * MS);
    }
}

fn throttled_before_a_reset() {
    let lane = Gpu::open().lane();
    throttle(0, POWER_CAP, true);
    repeat_for(900, || step(&lane));
    let is_throttled = || gpu_timed::report().to_string().contains("throttled:");
    assert!(soon(5, is_throttled));
    throttle(0, POWER_CAP, false);
    gpu_timed::reset();
    repeat_for(1300, || step(&lane));
}

fn many_reports() {
    let (lane, began) = (Gpu::open().lane(), Instant::now());
    repeat_for(1300, || {
        step(&lane);
        let _ = gpu_timed::report();
    });
    let readings = u128::from(nvml_readings());
    assert!(readings <= began.elapsed().as_millis() / 100 + 1, "{readings} readings");
}

fn beside_stuck_nvml() {
    let lane = Gpu::open().lane();
    for calls in 1..=8 {
        named("step", &lane, 100 * MS);
        lane.sync();
        let began = Instant::now();
        assert_eq!(gpu_timed::report().functions[0].samples, calls);
        assert!(began.elapsed() < Duration::from_secs(1));
    }
    let in_child = || {
        gpu_timed::reset();
        let _ = gpu_timed::report();
        assert_eq!(process::status("Threads"), 1);
    };
    assert_eq!(in_fork(in_child), 99 << 8);
}
