//! Publishes reports through the `metrics` facade.

mod facades;

use std::collections::HashMap;

use self::facades::{Labels, describe_counter, describe_gauge, set_counter, set_gauge};
use super::figures::{self, Clock};
use crate::Report;
use crate::report::{Function, Nanos, Reason, key_of};

const CALLS: &str = "gpu_timed_calls_total";
const WARMUP_CALLS: &str = "gpu_timed_warmup_calls_total";
const UNMEASURED_CALLS: &str = "gpu_timed_unmeasured_calls_total";
const GPU_SAMPLES: &str = "gpu_timed_gpu_samples_total";
const GPU_TIME: &str = "gpu_timed_gpu_nanoseconds_total";
const HOST_SAMPLES: &str = "gpu_timed_host_samples_total";
const HOST_TIME: &str = "gpu_timed_host_nanoseconds_total";
const GPU_QUANTILE: &str = "gpu_timed_gpu_seconds";
const WAIT_TIME: &str = "gpu_timed_wait_nanoseconds_total";
const ALLOCATED: &str = "gpu_timed_allocated_bytes_total";
const BUSY: &str = "gpu_timed_busy_ratio";

/// Turns successive reports into counters that never fall, and gauges.
#[derive(Debug, Default)]
pub(crate) struct Publisher {
    series: HashMap<(&'static str, Labels), Series>,
    /// What the last report held for each function and label.
    progress: HashMap<Labels, u64>,
    wall: Nanos,
}

#[derive(Debug, Default)]
struct Series {
    before_reset: u64,
    since_reset: u64,
}

impl Publisher {
    /// Publishes `report`. One that holds less than the last is taken to follow a `reset()`.
    ///
    /// To lose no call to a reset, publish the last report before it and then an empty one.
    pub(crate) fn publish(&mut self, report: &Report) {
        // The host may install its recorder at any time, so nothing is registered just once.
        describe();
        if self.notice_reset(report) {
            for series in self.series.values_mut() {
                series.before_reset += std::mem::take(&mut series.since_reset);
            }
        }
        for function in &report.functions {
            self.count(function);
            set_gauges(function);
        }
        for ((name, labels), series) in &self.series {
            set_counter(name, labels, series.before_reset + series.since_reset);
        }
    }

    fn notice_reset(&mut self, report: &Report) -> bool {
        let measured = |function: &Function| {
            function.samples + function.host_ns.as_ref().map_or(0, |stats| stats.count)
        };
        let progress: HashMap<_, _> = report
            .functions
            .iter()
            .map(|function| (labels(function), measured(function)))
            .collect();
        let wall = report.processes.first().map_or(Nanos(0), |process| process.wall_ns);
        let fell = |(key, &before): (_, &u64)| progress.get(key).copied().unwrap_or(0) < before;
        let was_reset = wall < self.wall || self.progress.iter().any(fell);
        (self.progress, self.wall) = (progress, wall);
        was_reset
    }

    fn count(&mut self, function: &Function) {
        let mut set = |name, reason: Option<Reason>, value: u64| {
            let mut labels = labels(function);
            labels.extend(reason.map(|reason| ("reason", key_of(reason))));
            let series = self.series.entry((name, labels)).or_default();
            series.since_reset = series.since_reset.max(value);
        };
        set(CALLS, None, function.calls);
        set(WARMUP_CALLS, None, function.warmup_calls);
        for (clock, samples, time) in
            [(Clock::Gpu, GPU_SAMPLES, GPU_TIME), (Clock::Host, HOST_SAMPLES, HOST_TIME)]
        {
            if let Some(stats) = clock.stats(function) {
                set(samples, None, stats.count);
                set(time, None, stats.total.0);
            }
        }
        function.wait_ns.as_ref().inspect(|wait| set(WAIT_TIME, None, wait.total.0));
        if function.allocated_bytes > 0 {
            set(ALLOCATED, None, function.allocated_bytes);
        }
        for (&reason, &calls) in &function.unmeasured {
            // Such calls will still be measured, and a counter could not take them back.
            if !matches!(reason, Reason::Unfinished | Reason::StillRunning) {
                set(UNMEASURED_CALLS, Some(reason), calls);
            }
        }
    }
}

fn set_gauges(function: &Function) {
    if let Some(stats) = &function.gpu_ns {
        for (quantile, time) in [("0.5", stats.p50), ("0.95", stats.p95), ("0.99", stats.p99)] {
            let mut labels = labels(function);
            labels.push(("quantile", quantile.to_owned()));
            set_gauge(GPU_QUANTILE, &labels, time.0 as f64 / 1e9);
        }
    }
    if let Some(busy) = figures::busy(function) {
        set_gauge(BUSY, &labels(function), busy);
    }
    for (quantity, mean) in &function.means {
        set_gauge(&format!("gpu_timed_{}", key_of(quantity)), &labels(function), mean.value());
    }
}

fn labels(function: &Function) -> Labels {
    let label = function.label.clone().map(|label| ("label", label));
    [("function", function.name.clone())].into_iter().chain(label).collect()
}

fn describe() {
    describe_counter(CALLS, "Calls of a timed function");
    describe_counter(WARMUP_CALLS, "Calls left out as warm-up");
    describe_counter(UNMEASURED_CALLS, "Calls with no GPU time, by reason");
    describe_counter(GPU_SAMPLES, "Calls with a GPU time");
    describe_counter(GPU_TIME, "GPU time of those calls");
    describe_counter(HOST_SAMPLES, "Calls with a host time");
    describe_counter(HOST_TIME, "Host time of those calls");
    describe_counter(WAIT_TIME, "The part of that in which they were blocked on the GPU");
    describe_counter(ALLOCATED, "Device memory that the calls asked the driver for");
    describe_gauge(GPU_QUANTILE, "GPU time of a call, since the start or the last reset");
    describe_gauge(BUSY, "Part of a typical call in which the GPU was working");
}

#[cfg(test)]
mod tests;
