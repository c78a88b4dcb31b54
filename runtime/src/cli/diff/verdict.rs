//! Whether a function changed by more than two runs of the same code would differ.

use std::ops::RangeInclusive;

use crate::render::figures::{self, Clock};
use crate::report::{Function, Stats};

/// With fewer, even times that do not overlap at all happen by chance.
const FEWEST_SAMPLES: u64 = 5;
/// The whole distribution moves between runs, with clock rates and the timing of the markers.
const GPU_SHIFT: f64 = 0.025;
const GPU_SHIFT_NS: f64 = 1_500.0;
/// Events, kernel records and replays differ by the cost of their markers.
const METHOD_SHIFT_NS: f64 = 5_000.0;
/// Whatever depends on the CPU moves much more.
const HOST_SHIFT: f64 = 0.15;
const HOST_SHIFT_NS: f64 = 200.0;
/// `same` means that any change is smaller than this.
const SAME_WITHIN: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Slower,
    Faster,
    Unclear(Doubt),
    Same,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    Tail,
    Noise,
    FewSamples,
    Unmeasured,
}

impl Verdict {
    pub(super) fn text(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::Unclear(Doubt::Tail) => "unclear: p90 moved",
            Self::Unclear(Doubt::Noise) => "unclear: within noise",
            Self::Unclear(Doubt::FewSamples) => "unclear: under 5 samples",
            Self::Unclear(Doubt::Unmeasured) => "unclear: not measured",
        }
    }
}

/// Compares medians, which outliers and a cold first call do not move.
pub(super) fn judge(old: &Function, new: &Function, clock: Clock) -> Verdict {
    let (Some(before), Some(after)) = (clock.stats(old), clock.stats(new)) else {
        return Verdict::Unclear(Doubt::Unmeasured);
    };
    if before.count.min(after.count) < FEWEST_SAMPLES {
        return Verdict::Unclear(Doubt::FewSamples);
    }
    let median = before.p50.0 as f64;
    let (shift, shift_ns) = match clock {
        Clock::Gpu if method(old) == method(new) => {
            (gpu_shift(old).max(gpu_shift(new)), GPU_SHIFT_NS)
        }
        Clock::Gpu => (gpu_shift(old).max(gpu_shift(new)), METHOD_SHIFT_NS),
        Clock::Host => (HOST_SHIFT, HOST_SHIFT_NS),
    };
    let noise = shift_ns.max(shift * median);
    let (least, most) = change(before, after, 0.5).into_inner();
    let (tail_least, tail_most) = change(before, after, 0.9).into_inner();
    if least > noise {
        Verdict::Slower
    } else if most < -noise {
        Verdict::Faster
    } else if tail_least.max(-tail_most) > shift_ns.max(HOST_SHIFT * before.quantile(0.9).0 as f64)
    {
        Verdict::Unclear(Doubt::Tail)
    } else if most.max(-least) <= SAME_WITHIN * median {
        Verdict::Same
    } else {
        Verdict::Unclear(Doubt::Noise)
    }
}

/// The fraction by which its GPU time may move between runs. A wide spread within a run is the
/// sign of a host-bound function where there is no busy figure.
fn gpu_shift(function: &Function) -> f64 {
    match &function.gpu_ns {
        Some(stats) if !figures::is_mostly_idle(function) => {
            let spread = stats.quantile(0.75).since(stats.quantile(0.25));
            (spread.0 as f64 / stats.p50.0.max(1) as f64).clamp(GPU_SHIFT, HOST_SHIFT)
        }
        _ => HOST_SHIFT,
    }
}

/// Which way of timing gave most of its samples.
fn method(function: &Function) -> Option<usize> {
    let samples = [function.event_samples, function.record_samples, function.replay_samples];
    (0..samples.len()).max_by_key(|&method| samples[method])
}

/// By how many nanoseconds the true quantile `q` may have risen.
fn change(before: &Stats, after: &Stats, q: f64) -> RangeInclusive<f64> {
    let (before, after) = (interval(before, q), interval(after, q));
    after.start() - before.end()..=after.end() - before.start()
}

/// Where the true quantile lies with 95% confidence, whatever the distribution: the number of
/// samples below it is binomial.
fn interval(stats: &Stats, q: f64) -> RangeInclusive<f64> {
    let margin = 2.0 * (q * (1.0 - q) / stats.count as f64).sqrt();
    stats.quantile(q - margin).0 as f64..=stats.quantile(q + margin).0 as f64
}
