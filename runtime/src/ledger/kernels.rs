//! The kernels and copies of a run of calls, of which only some may have been traced.
//!
//! Tracing thins out as a run goes on, and first calls are often unlike the rest. So calls are grouped
//! into stretches that grow fourfold, and those that were traced stand for their own stretch.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::report::{Kernel, Nanos};

/// The calls from a power of four up to the next. The first call has one to itself.
#[derive(Clone, Copy)]
pub(super) struct Stretch(u8);

#[derive(Default)]
struct Traced {
    calls: u64,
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
    stretches: Vec<Traced>,
}

impl Kernels {
    /// Counts a call at its first launch. Gives a traced one the stretch for its kernels.
    #[inline]
    pub(super) fn count(&mut self, weight: u32, is_traced: bool) -> Option<Stretch> {
        let stretch = self.calls.checked_ilog(4).map_or(0, |power| power as usize + 1);
        self.calls += u64::from(weight);
        is_traced.then(|| {
            if self.stretches.len() <= stretch {
                self.stretches.resize_with(stretch + 1, Traced::default);
            }
            self.stretches[stretch].calls += 1;
            Stretch(stretch as u8)
        })
    }

    pub(super) fn add(&mut self, Stretch(stretch): Stretch, name: &Arc<str>, time: Nanos) {
        if let Some(traced) = self.stretches.get_mut(usize::from(stretch)) {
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

    /// What the first `calls` calls will have run.
    pub(super) fn estimate(&self, calls: u64) -> Vec<Kernel> {
        let known = self.stretches.iter().zip(0..).filter(|(traced, _)| !traced.kernels.is_empty());
        let (mut known, mut covered) = (known.peekable(), 0);
        sum(std::iter::from_fn(|| {
            let (traced, stretch) = known.next()?;
            let end = known.peek().map_or(calls, |_| 4_u64.saturating_pow(stretch).min(calls));
            Some((
                traced,
                (end - std::mem::replace(&mut covered, end)) as f64 / traced.calls as f64,
            ))
        }))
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
    fn a_first_call_that_is_unlike_the_rest_stands_only_for_itself() {
        let mut kernels = Kernels::default();
        for call in 0..1_000 {
            let (name, time) = if call == 0 { ("prefill", 900) } else { ("decode", 10) };
            if let Some(stretch) = kernels.count(1, [0, 1, 2, 70].contains(&call)) {
                kernels.add(stretch, &name.into(), Nanos(time));
            }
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
