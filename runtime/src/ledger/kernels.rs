//! The kernels and copies of a run of calls, of which only some may have been traced.
//!
//! Tracing thins out as a run goes on, and first calls are often unlike the rest. So calls are grouped
//! into stretches that grow fourfold, and those that were traced stand for their own stretch.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::report::{Kernel, Nanos};

/// If the calls took this much longer than the traced ones suggest, they may have run other kernels.
const MOST_GROWTH: f64 = 1.5;

/// The calls from a power of four up to the next. The first call has one to itself.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    index: u8,
    /// Whether the call that it was given to is traced.
    is_traced: bool,
}

#[derive(Default)]
struct Traced {
    calls: u64,
    spans: Nanos,
    /// How often each ran, and for how long.
    kernels: FxHashMap<Arc<str>, (u64, Nanos)>,
}

#[derive(Default)]
pub(super) struct Kernels {
    /// Calls that have launched anything themselves, and those that they stand for.
    pub(super) calls: u64,
    /// How many had come when the budget was exceeded.
    pub(super) calls_within_budget: Option<u64>,
    /// Whether a call's later launches went unwatched.
    pub(super) is_cut: bool,
    /// The GPU time of all of them.
    spans: f64,
    stretches: Vec<Traced>,
}

impl Kernels {
    /// Counts a call at its first launch.
    #[inline]
    pub(super) fn count(&mut self, weight: u32, is_traced: bool) -> Stretch {
        let index = self.calls.checked_ilog(4).map_or(0, |power| power as usize + 1);
        self.calls += u64::from(weight);
        if is_traced {
            self.stretches.resize_with(self.stretches.len().max(index + 1), Traced::default);
            self.stretches[index].calls += 1;
        }
        Stretch { index: index as u8, is_traced }
    }

    #[inline]
    fn traced(&mut self, stretch: Stretch) -> Option<&mut Traced> {
        self.stretches.get_mut(usize::from(stretch.index)).filter(|_| stretch.is_traced)
    }

    #[inline]
    pub(super) fn add_span(&mut self, stretch: Stretch, span: Nanos, weight: u32) {
        self.spans += f64::from(weight) * span.0 as f64;
        if let Some(traced) = self.traced(stretch) {
            traced.spans += span;
        }
    }

    pub(super) fn add(&mut self, stretch: Stretch, name: &Arc<str>, time: Nanos) {
        if let Some(traced) = self.traced(stretch) {
            let (runs, total) = traced.kernels.entry(Arc::clone(name)).or_default();
            *runs += 1;
            *total += time;
        }
    }

    /// Whether there were calls, and none says what they ran.
    pub(super) fn is_unknown(&self) -> bool {
        self.calls > 0 && self.stretches.is_empty()
    }

    /// What the traced calls ran.
    pub(super) fn measured(&self) -> Vec<Kernel> {
        sum(self.stretches.iter().map(|traced| (traced, 1.0)))
    }

    /// What the first `calls` calls will have run. Nothing, if the traced ones are unlike the rest.
    pub(super) fn estimate(&self, calls: u64) -> Vec<Kernel> {
        let mut kernels = sum(self.scaled_to(calls));
        let spans: f64 =
            self.scaled_to(calls).map(|(traced, scale)| scale * traced.spans.0 as f64).sum();
        if calls == self.calls && spans > 0.0 {
            let busy = kernels.iter().map(|kernel| kernel.total_ns.0 as f64).sum::<f64>() / spans;
            let growth = self.spans / spans;
            if growth > MOST_GROWTH {
                return Vec::new();
            }
            // Kernels that fill their calls grow and shrink with them.
            let scale = if busy >= 0.8 { growth } else { (growth / busy).min(1.0) };
            for kernel in &mut kernels {
                kernel.total_ns = Nanos((kernel.total_ns.0 as f64 * scale) as u64);
            }
        }
        kernels
    }

    /// Each stretch that has kernels, with how many calls each of its traced ones stands for.
    fn scaled_to(&self, calls: u64) -> impl Iterator<Item = (&Traced, f64)> {
        let known = self.stretches.iter().zip(0..).filter(|(traced, _)| !traced.kernels.is_empty());
        let (mut known, mut covered) = (known.peekable(), 0);
        std::iter::from_fn(move || {
            let (traced, index) = known.next()?;
            let end = known.peek().map_or(calls, |_| 4_u64.saturating_pow(index).min(calls));
            Some((
                traced,
                (end - std::mem::replace(&mut covered, end)) as f64 / traced.calls as f64,
            ))
        })
    }
}

fn sum<'a>(scaled: impl Iterator<Item = (&'a Traced, f64)>) -> Vec<Kernel> {
    let mut sums = FxHashMap::<&str, (f64, f64)>::default();
    for (traced, scale) in scaled {
        for (name, &(runs, time)) in &traced.kernels {
            let sum = sums.entry(name).or_default();
            *sum = (sum.0 + scale * runs as f64, sum.1 + scale * time.0 as f64);
        }
    }
    let kernel = |(name, (runs, time)): (&str, (f64, f64))| Kernel {
        name: name.to_owned(),
        calls: runs.round() as u64,
        total_ns: Nanos(time.round() as u64),
    };
    sums.into_iter().map(kernel).filter(|kernel| kernel.calls > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_that_fill_their_calls_grow_with_them_unless_those_are_far_longer() {
        for (kernel, later, expected) in
            [(100, 120, Some(12_100)), (10, 120, Some(1_010)), (100, 900, None)]
        {
            let mut kernels = Kernels::default();
            for call in 0..101 {
                let stretch = kernels.count(1, call == 0);
                kernels.add(stretch, &"k".into(), Nanos(kernel));
                kernels.add_span(stretch, Nanos(if call == 0 { 100 } else { later }), 1);
            }
            let total = kernels.estimate(101).pop().map(|kernel| (kernel.total_ns.0 + 1) / 10 * 10);
            assert_eq!(total, expected);
        }
    }

    #[test]
    fn a_first_call_that_is_unlike_the_rest_stands_only_for_itself() {
        let mut kernels = Kernels::default();
        for call in 0..1_000 {
            let (name, time) = if call == 0 { ("prefill", 900) } else { ("decode", 10) };
            let stretch = kernels.count(1, [0, 1, 2, 70].contains(&call));
            kernels.add(stretch, &name.into(), Nanos(time));
        }
        let figures = |mut kernels: Vec<Kernel>| {
            kernels.sort_by(|a, b| a.name.cmp(&b.name));
            kernels.iter().map(|kernel| (kernel.calls, kernel.total_ns.0)).collect::<Vec<_>>()
        };
        assert_eq!(figures(kernels.estimate(1_000)), [(999, 9_990), (1, 900)]);
        assert_eq!(figures(kernels.estimate(3)), [(2, 20), (1, 900)]);
        assert_eq!(figures(kernels.measured()), [(3, 30), (1, 900)]);
    }
}
