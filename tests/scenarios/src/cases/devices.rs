//! What a report says of the GPUs: their peak bandwidth, and whether they were throttled.

use cudarc::driver::sys::CUdeviceptr;
use gpu_timed::gpu_timed;

use crate::host::{Gpu, Lane};
use crate::runner::{Run, Suite, Target};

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
