//! The launches that belong to no timed call.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kernels::{Kernels, Stretch};
use crate::cuda::cupti::WorkKind;
use crate::limits;
use crate::report::{Nanos, Outside};

/// Each launch counts as a call of its kind of work.
#[derive(Default)]
pub(super) struct OutsideWork {
    /// With the thread that first launched it.
    by_kind: FxHashMap<WorkKind, (Option<Arc<str>>, Kernels)>,
    launches_past_limit: u64,
    /// When the budget was exceeded, from which time launches may go unseen.
    pub(super) until: Option<Nanos>,
}

impl OutsideWork {
    pub(super) fn count(
        &mut self,
        kind: WorkKind,
        thread: Option<&Arc<str>>,
        is_traced: bool,
    ) -> Option<Stretch> {
        if self.until.is_some() {
            return None;
        }
        if self.by_kind.len() >= limits::KERNEL_NAMES && !self.by_kind.contains_key(&kind) {
            self.launches_past_limit += 1;
            return None;
        }
        let (_, kernels) =
            self.by_kind.entry(kind).or_insert_with(|| (thread.cloned(), Kernels::default()));
        Some(kernels.count(1, is_traced))
    }

    pub(super) fn kernels(&mut self, kind: WorkKind) -> Option<&mut Kernels> {
        self.by_kind.get_mut(&kind).map(|(_, kernels)| kernels)
    }

    /// `timed` is the rest of the GPU's work. `None` if too little of either was traced.
    pub(super) fn figures<'a>(&self, timed: impl Iterator<Item = &'a Kernels>) -> Option<Outside> {
        let mut all = Outside { until_ns: self.until, ..Outside::default() };
        for kernels in timed {
            let calls =
                kernels.calls_within_budget.or(self.until.map(|_| 0)).unwrap_or(kernels.calls);
            let estimate = kernels.estimate(calls);
            if calls > 0 && estimate.is_empty() {
                return None;
            }
            all.timed_ns += estimate.iter().map(|kernel| kernel.total_ns).sum();
        }
        let (mut parts, mut launches, mut unknown) = (Vec::new(), 0, self.launches_past_limit);
        for (thread, kernels) in self.by_kind.values() {
            launches += kernels.calls;
            unknown += if kernels.is_unknown() { kernels.calls } else { 0 };
            let kernels = kernels.estimate(kernels.calls);
            let total_ns = kernels.iter().map(|kernel| kernel.total_ns).sum();
            let threads = thread.iter().map(ToString::to_string).collect();
            parts.push(Outside { total_ns, threads, kernels, ..Outside::default() });
        }
        parts.sort_by_key(|part| Reverse(part.total_ns));
        let heaviest = parts.first().map_or(0, |part| part.total_ns.0);
        for mut part in parts {
            part.threads.retain(|_| part.total_ns.0 > heaviest / 10);
            all.add(part);
        }
        (unknown <= launches / 10 && (all.total_ns + all.timed_ns).0 > 0).then_some(all)
    }
}
