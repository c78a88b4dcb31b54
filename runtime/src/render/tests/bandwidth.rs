//! The share of the peak bandwidth is shown only where it means something.

use crate::Report;
use crate::report::example::{MS, on_gpu, report, stream};
use crate::report::{Function, Kernel, Nanos, Shortfall, StreamUse, Throughput};

/// A function that moves so many gigabytes in its one second.
fn moving(gigabytes: f64) -> Function {
    let bytes = Some(Throughput { amount: gigabytes * 1e9, gpu_ns: Nanos(1000 * MS) });
    Function { bytes, ..on_gpu("step", &[1000 * MS]) }
}

fn running(function: Function, kernels: &[(&str, u64)]) -> Function {
    let kernel = |&(name, millis): &(&str, u64)| Kernel {
        name: name.to_owned(),
        calls: 1,
        total_ns: Nanos(millis * MS),
    };
    Function { kernels: kernels.iter().map(kernel).collect(), ..function }
}

/// Each function calls the next, on a GPU with a peak of 2 TB/s.
fn chain(functions: impl IntoIterator<Item = Function>) -> Report {
    let nodes = functions.into_iter().enumerate();
    let mut report = report(nodes.map(|(index, function)| (index.checked_sub(1), function)));
    report.processes[0].devices[0].peak_bytes_per_second = Some(2_000_000_000_000);
    report
}

fn rates(report: &Report) -> String {
    let summary = report.to_string();
    let line = summary.lines().find(|line| line.contains("B/s")).unwrap();
    line.trim_start_matches(['│', ' ']).to_owned()
}

#[test]
fn the_share_follows_the_bytes() {
    let flops = Some(Throughput { amount: 3e12, gpu_ns: Nanos(1000 * MS) });
    let report = chain([Function { flops, ..moving(500.0) }]);
    assert_eq!(rates(&report), "500 GB/s (25% of peak), 3.00 TFLOP/s");
}

#[test]
fn a_rate_above_the_peak_or_from_a_lower_bound_has_no_share() {
    assert_eq!(rates(&chain([moving(2100.0)])), "2.10 TB/s");
    let lower_bounds = [(Shortfall::OtherThreads, 1)].into();
    assert_eq!(rates(&chain([Function { lower_bounds, ..moving(500.0) }])), "500 GB/s");
}

#[test]
fn what_may_be_host_copies_has_no_share() {
    assert_eq!(rates(&chain([moving(40.0)])), "40.0 GB/s");
    let slow_kernel = running(moving(40.0), &[("gather", 600), ("copy host to device", 400)]);
    assert_eq!(rates(&chain([slow_kernel])), "40.0 GB/s (2% of peak)");
    let upload = running(on_gpu("upload", &[600 * MS]), &[("copy host to device", 600)]);
    assert_eq!(rates(&chain([running(moving(400.0), &[("gather", 400)]), upload])), "400 GB/s");
}

#[test]
fn the_peak_must_be_that_of_one_kind_of_gpu() {
    let streams = vec![stream(14), StreamUse { device: 1, ..stream(15) }];
    assert_eq!(rates(&chain([Function { streams, ..moving(500.0) }])), "500 GB/s");

    let mut merged = chain([moving(500.0)]);
    merged.processes.push(merged.processes[0].clone());
    assert_eq!(rates(&merged), "500 GB/s (25% of peak)");
    merged.processes[1].devices[0].peak_bytes_per_second = Some(900_000_000_000);
    assert_eq!(rates(&merged), "500 GB/s");
}
