//! What every true report satisfies. A file that fails was damaged or edited.

use std::collections::HashSet;

use crate::Report;
use crate::limits::DEPTH;
use crate::render::names::full_title;
use crate::report::{Function, GpuSpan, Nanos, Stats, Timeline};

/// JSON readers hold whole numbers exactly up to here, and no run makes as many calls.
const MOST_CALLS: u64 = 1 << 53;

pub(super) fn check(report: &Report) -> Result<(), String> {
    let mut seen = HashSet::with_capacity(report.functions.len());
    for function in &report.functions {
        check_function(function).map_err(|cause| format!("{}: {cause}", full_title(function)))?;
        ensure(seen.insert(function.key()), || {
            format!("{} is listed twice", full_title(function))
        })?;
    }
    let mut depths: Vec<usize> = Vec::with_capacity(report.tree.len());
    for (index, node) in report.tree.iter().enumerate() {
        let at = |cause: &str| format!("tree[{index}], {}: {cause}", full_title(&node.function));
        check_function(&node.function).map_err(|cause| at(&cause))?;
        let depth = node.parent.map_or(Some(0), |parent| Some(depths.get(parent)? + 1));
        let depth = depth.ok_or_else(|| at("its parent does not come before it"))?;
        ensure(depth <= 2 * DEPTH, || at("it is nested deeper than calls are timed"))?;
        depths.push(depth);
    }
    ensure(report.functions.is_empty() || !report.tree.is_empty(), || {
        "it has functions but no tree".into()
    })?;
    ensure([0, report.processes.len()].contains(&report.loads.len()), || {
        "`loads` does not match `processes`".into()
    })?;
    ensure(
        report.outside.as_ref().is_none_or(|outside| (0.0..=1.0).contains(&outside.share)),
        || "`outside.share` is not between 0 and 1".into(),
    )?;
    report.timeline.as_ref().map_or(Ok(()), |timeline| check_timeline(timeline, report.tree.len()))
}

fn ensure(holds: bool, cause: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause()) }
}

fn check_function(function: &Function) -> Result<(), String> {
    let Function { calls, warmup_calls, samples, warmup, .. } = function;
    ensure(*calls <= MOST_CALLS, || format!("{calls} calls is out of range"))?;
    let parts = [warmup_calls, samples].into_iter().chain(function.unmeasured.values());
    let parts: u128 = parts.map(|&calls| u128::from(calls)).sum();
    ensure(parts == u128::from(*calls), || {
        format!("calls is {calls}, but warmup_calls, samples and unmeasured add up to {parts}")
    })?;
    let measured = function.gpu_ns.as_ref().map_or(0, |stats| stats.count);
    ensure(measured == *samples, || {
        format!("samples is {samples}, but gpu_ns holds {measured} times")
    })?;
    for (name, stats) in [
        ("gpu_ns", &function.gpu_ns),
        ("busy_ns", &function.busy_ns),
        ("host_ns", &function.host_ns),
        ("wait_ns", &function.wait_ns),
        ("warmup.gpu_ns", &warmup.gpu_ns),
        ("warmup.host_ns", &warmup.host_ns),
    ] {
        if let Some(fault) = stats.as_ref().and_then(fault_in) {
            return Err(format!("{name} {fault}"));
        }
    }
    let mut amounts = [function.bytes, function.flops].into_iter().flatten();
    ensure(amounts.all(|work| work.amount.abs() < 1e100), || {
        "bytes or flops is out of range".into()
    })
}

fn fault_in(stats: &Stats) -> Option<&'static str> {
    let [min, max] = [stats.min, stats.max].map(|time| time.0 as f64);
    let rounding = 1.0 + max * 1e-6;
    if !(1..=MOST_CALLS).contains(&stats.count) || stats.count != stats.sketch.count() {
        Some("has a count that does not match its sketch")
    } else if ![stats.min, stats.p50, stats.p95, stats.p99, stats.max].is_sorted() {
        Some("has min, quantiles and max out of order")
    } else if !(min - rounding..=max + rounding).contains(&stats.mean)
        || !(0.0..=max).contains(&stats.stddev)
    {
        Some("has a mean or stddev that its min and max rule out")
    } else if stats.total == Nanos(u64::MAX)
        || stats.total.0 as f64 > (max + rounding) * stats.count as f64
    {
        Some("has a total that is out of range")
    } else {
        None
    }
}

fn check_timeline(timeline: &Timeline, nodes: usize) -> Result<(), String> {
    let on_a_stream = |span: &GpuSpan| span.stream < timeline.streams.len();
    for (index, call) in timeline.calls.iter().enumerate() {
        let on_a_thread = call.thread.is_none_or(|thread| thread < timeline.threads.len());
        ensure(call.node < nodes && on_a_thread && call.gpu.iter().all(on_a_stream), || {
            format!("timeline.calls[{index}] has a node, thread or stream that is not listed")
        })?;
    }
    for (index, kernel) in timeline.kernels.iter().enumerate() {
        ensure(kernel.name < timeline.kernel_names.len() && on_a_stream(&kernel.span), || {
            format!("timeline.kernels[{index}] has a name or stream that is not listed")
        })?;
    }
    Ok(())
}
