//! Which of a function's figures to show, and how far to trust them.

use super::units;
use crate::Report;
use crate::report::{Function, Kernel, Nanos, Reason, Sketch, Stats};

/// What a time was measured on. The two are never mixed in a column, sum or comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Gpu,
    Host,
}

impl Clock {
    /// The GPU's, unless `report` has no GPU figure at all.
    pub(crate) fn of(report: &Report) -> Self {
        let on_gpu =
            |function: &Function| function.gpu_ns.is_some() || function.warmup.gpu_ns.is_some();
        if report.functions.iter().any(on_gpu) { Self::Gpu } else { Self::Host }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::Host => "host",
        }
    }

    /// The times of the calls past warm-up.
    pub(crate) fn stats(self, function: &Function) -> Option<&Stats> {
        match self {
            Self::Gpu => function.gpu_ns.as_ref(),
            Self::Host => function.host_ns.as_ref(),
        }
    }

    pub(crate) fn warmup_stats(self, function: &Function) -> Option<&Stats> {
        match self {
            Self::Gpu => function.warmup.gpu_ns.as_ref(),
            Self::Host => function.warmup.host_ns.as_ref(),
        }
    }

    /// The times for the function's row: those of its warm-up, if it never got further.
    pub(crate) fn shown_stats(self, function: &Function) -> Option<&Stats> {
        if is_all_warmup(function) { self.warmup_stats(function) } else { self.stats(function) }
    }

    /// The time of all calls past warm-up.
    pub(crate) fn total(self, function: &Function) -> Option<Total> {
        let stats = self.stats(function)?;
        let sampled_out = function.unmeasured_for(Reason::SampledOut) as f64;
        let direct = function.samples.saturating_sub(function.replay_samples) as f64;
        let (unseen, is_partial) = match self {
            Self::Gpu => {
                // As many of the calls passed over will have queued nothing as of those picked.
                let idle = function.unmeasured_for(Reason::NoGpuWork) as f64;
                let working = 1.0 - idle / (direct + idle).max(1.0);
                let mut reasons = function.unmeasured.iter();
                let has_loss = reasons.any(|(&reason, &calls)| calls > 0 && is_loss(reason));
                (sampled_out * working, has_loss || !function.lower_bounds.is_empty())
            }
            Self::Host => {
                let untimed = steady_calls(function)
                    .saturating_sub(function.replay_samples)
                    .saturating_sub(stats.count) as f64;
                (sampled_out.min(untimed), untimed > sampled_out)
            }
        };
        let extra = match stats.passed_over {
            // Saved reports of version 0.1 have no estimate, and their samples all weigh the same.
            Nanos(0) => stats.total.0 as f64 * unseen / stats.count.max(1) as f64,
            Nanos(estimate) => estimate as f64,
        };
        let trust = match (is_partial, unseen > 0.0) {
            (_, true) => Trust::Estimate,
            (true, false) => Trust::AtLeast,
            (false, false) => Trust::Exact,
        };
        Some(Total { time: stats.total + Nanos(extra.round() as u64), trust })
    }
}

/// A function's total time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Total {
    pub(crate) time: Nanos,
    pub(crate) trust: Trust,
}

/// How a [`Total`] relates to the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    Exact,
    /// Scaled up for the calls that sampling passed over.
    Estimate,
    /// Some calls that took time were not measured, or not all of their work was.
    AtLeast,
}

impl Total {
    /// The time, marked `~` or `>` unless it is exact.
    pub(crate) fn text(self) -> String {
        format!("{}{}", self.trust.mark(), units::time(self.time))
    }
}

impl Trust {
    pub(crate) fn mark(self) -> &'static str {
        match self {
            Self::Exact => "",
            Self::Estimate => "~",
            Self::AtLeast => ">",
        }
    }
}

/// Whether it has replays that are listed where they were captured, and are also part of whatever
/// launched them. Saved reports of version 0.1 have those, on a stream of this name.
pub(crate) fn has_detached_replays(function: &Function) -> bool {
    function.streams.iter().any(|stream| stream.name == "graph replays")
}

/// Its kernels, scaled up like its total.
pub(crate) fn kernels(function: &Function) -> (Vec<Kernel>, Trust) {
    let (scale, trust) = match (Clock::Gpu.total(function), &function.gpu_ns) {
        (Some(total), Some(stats)) if !has_detached_replays(function) => {
            (total.time.0.max(1) as f64 / stats.total.0.max(1) as f64, total.trust)
        }
        _ => (1.0, Trust::AtLeast),
    };
    let mut kernels = function.kernels.clone();
    for kernel in &mut kernels {
        kernel.scale(scale);
    }
    (kernels, trust)
}

/// Those, or else the estimates of its heaviest.
pub(crate) fn known_kernels(function: &Function) -> (Vec<Kernel>, Trust) {
    if function.kernels.is_empty() {
        (function.estimated_kernels.clone(), Trust::Estimate)
    } else {
        kernels(function)
    }
}

/// Whether a call that went unmeasured for `reason` leaves GPU time out of the total.
fn is_loss(reason: Reason) -> bool {
    !matches!(reason, Reason::NoGpuWork | Reason::Captured | Reason::SampledOut)
}

/// The calls past warm-up.
pub(crate) fn steady_calls(function: &Function) -> u64 {
    function.calls.saturating_sub(function.warmup_calls)
}

/// Whether no call past warm-up has run, other than into a graph.
pub(crate) fn is_all_warmup(function: &Function) -> bool {
    let only_captured = function.warmup.gpu_ns.is_some()
        && steady_calls(function) == function.unmeasured_for(Reason::Captured);
    function.warmup_calls > 0
        && function.gpu_ns.is_none()
        && (function.host_ns.is_none() || only_captured)
}

/// The fraction of a typical call in which the GPU was working.
///
/// The upper median, because the cold first call is often one of very few that were traced.
pub(crate) fn busy(function: &Function) -> Option<f64> {
    fraction_at(&function.busy_permille, function.busy_permille.count() / 2)
}

/// The fraction of a typical call in which the GPU waited for its host code, if that is most of it.
pub(crate) fn host_bound(function: &Function) -> Option<f64> {
    let below = function.idle_permille.count().saturating_sub(1) / 2;
    let idle = fraction_at(&function.idle_permille, below)?;
    (idle > 0.5 && function.lower_bounds.is_empty()).then_some(idle)
}

/// Whether its own work fills less than half of a call, even after allowing for the markers.
#[cfg(any(feature = "cli", test))]
pub(crate) fn is_mostly_idle(function: &Function) -> bool {
    const MARKER_COST_NS: f64 = 5_000.0;
    busy(function).zip(function.gpu_ns.as_ref()).is_some_and(|(busy, gpu)| {
        let span = gpu.p50.0 as f64;
        (1.0 - busy) * span - MARKER_COST_NS > span / 2.0
    })
}

/// The value that has so many below it.
fn fraction_at(permille: &Sketch, mut below: u64) -> Option<f64> {
    let (permille, _) = permille.bins().find(|&(_, count)| {
        let reached = count > below;
        below = below.saturating_sub(count);
        reached
    })?;
    Some(permille.min(1000) as f64 / 1000.0)
}
