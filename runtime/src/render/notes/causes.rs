//! Why the time is what it is: a slow host, waits for the GPU, a cold start or a drift.

use std::collections::HashSet;

use super::{Clock, MOST_NAMED, Notes, figures, text, units};
use crate::report::{Drift, Function, Nanos, Quantity};

/// Less of the run than this is not worth a note.
const LEAST_SHARE: f64 = 0.05;
/// Waking a thread and launching again leave some idle time after any sync.
const LEAST_IDLE_SHARE: f64 = 0.1;

impl Notes<'_> {
    /// The functions, heaviest first, that have much of some time which their callers have too.
    /// A caller is left out if the functions inside it explain most of its time.
    fn sources_of(&self, least_share: f64, nanos: impl Fn(&Function) -> f64) -> Vec<&Function> {
        let wall: Nanos = self.report.processes.iter().map(|process| process.wall_ns).sum();
        let nanos_at = |node: usize| nanos(&self.tree.nodes[node].function);
        let is_source = |&node: &usize| {
            let own = nanos_at(node)
                - self.tree.children[node].iter().copied().map(nanos_at).sum::<f64>();
            own > (nanos_at(node) / 3.0).max(least_share * wall.0 as f64)
        };
        let sources = (0..self.tree.nodes.len()).filter(is_source);
        let sources: HashSet<_> =
            sources.map(|node| self.tree.nodes[node].function.key()).collect();
        let mut functions = self.those(|function| sources.contains(&function.key()));
        functions.sort_by(|a, b| nanos(b).total_cmp(&nanos(a)));
        functions
    }

    pub(super) fn described(
        &self,
        functions: &[&Function],
        detail: impl Fn(&Function) -> String,
    ) -> Option<String> {
        let described = functions
            .iter()
            .map(|function| format!("{} ({})", self.title(function), detail(function)));
        (!functions.is_empty()).then(|| text::list(described, MOST_NAMED))
    }

    pub(super) fn host_bound(&self) -> Option<String> {
        let bound = self.those(|function| figures::host_bound(function).is_some());
        let idle =
            |function: &Function| units::percent(figures::host_bound(function).unwrap_or_default());
        let (first, title) = (bound.first()?, self.title(bound.first()?));
        let (finding, subject) = match bound.len() {
            1 => {
                (format!("{title} is host-bound: the GPU was idle for {} of it", idle(first)), "It")
            }
            _ => (
                format!(
                    "host-bound: {}",
                    self.described(&bound, |it| format!("GPU idle for {}", idle(it)))?
                ),
                &*title,
            ),
        };
        let does =
            what_it_does(first).map(|does| format!(" {subject} has {does}.")).unwrap_or_default();
        Some(format!(
            "{finding}.{does} Faster kernels will not help; cut host work and syncs, batch more, or use a CUDA graph."
        ))
    }

    pub(super) fn waits(&self) -> Option<String> {
        let total = |function: &Function| {
            function.wait_ns.as_ref().map_or(0.0, |wait| wait.estimated_total().0 as f64)
        };
        let described = self.described(&self.sources_of(LEAST_SHARE, total), |function| {
            let wait = units::mean(function.wait_ns.as_ref().map_or(0.0, |wait| wait.mean));
            let syncs = function.mean(Quantity::SyncsPerCall).unwrap_or_default();
            format!("{wait} in {}", units::quantity(Quantity::SyncsPerCall, syncs))
        });
        Some(format!("waits for the GPU: {}", described?))
    }

    pub(super) fn stalls(&self) -> Option<String> {
        let total = |function: &Function| {
            let [idle, syncs] = [Quantity::IdleNsPerSync, Quantity::SyncsPerCall]
                .map(|it| function.mean(it).unwrap_or_default());
            idle * syncs * figures::steady_calls(function) as f64
        };
        let described = self.described(&self.sources_of(LEAST_IDLE_SHARE, total), |function| {
            format!("~{} in all", units::mean(total(function)))
        });
        Some(format!(
            "syncs leave the GPU idle: {}. Unless the result is needed at once, sync later or less often, so that the host can work ahead.",
            described?
        ))
    }

    /// Warm-up is inherited, so it is the outermost functions that need it.
    pub(super) fn cold_starts(&self) -> Option<String> {
        let nodes = self.tree.nodes;
        let is_cold =
            |node: usize| nodes.get(node).is_some_and(|node| node.function.cold_start.is_some());
        let callers = |node: usize| {
            std::iter::successors(nodes[node].parent, |&it| nodes.get(it)?.parent).take(node)
        };
        let is_heavy = |node: usize| self.tree.share(self.tree.weights[node]) > Some(LEAST_SHARE);
        let outermost = (0..nodes.len())
            .filter(|&node| is_cold(node) && is_heavy(node) && !callers(node).any(is_cold));
        let outermost: HashSet<_> = outermost.map(|node| nodes[node].function.key()).collect();
        let described = self.described(
            &self.those(|function| outermost.contains(&function.key())),
            |function| {
                let cold = function.cold_start.unwrap_or_default();
                format!(
                    "the first took {}; set `warmup = {}`",
                    units::time(cold.first_ns),
                    cold.warmup
                )
            },
        );
        Some(format!("slow first calls distort the mean of {}.", described?))
    }

    pub(super) fn drifts(&self) -> Option<String> {
        // Where the host sets the pace, our own cost in the first calls would pass for a drift.
        let change = |function: &Function| {
            let is_exact = Clock::Gpu
                .total(function)
                .is_some_and(|total| total.trust == figures::Trust::Exact);
            let is_own = figures::busy(function).map_or(is_exact, |busy| busy >= 0.8);
            let size = function.drift.filter(|_| is_own).map_or(0, Drift::size);
            size as f64 * figures::steady_calls(function) as f64
        };
        let described = self.described(&self.sources_of(LEAST_SHARE, change), |function| {
            let drift = function.drift.unwrap_or_default();
            format!("from {} to {}", units::time(drift.early_ns), units::time(drift.late_ns))
        });
        Some(format!(
            "drifted during the run: {}. Its figures mix the two; look for growing inputs, or give each phase a `label`.",
            described?
        ))
    }
}

/// Such as `120 launches a call, 4.10 kB copied a call and 3.20 µs a kernel`.
fn what_it_does(function: &Function) -> Option<String> {
    let quantities =
        [Quantity::LaunchesPerCall, Quantity::CopiedBytesPerCall, Quantity::NsPerKernel];
    let known = quantities
        .map(|it| Some(units::quantity(it, function.mean(it).filter(|&mean| mean > 0.0)?)));
    Some(text::list(known.into_iter().flatten(), quantities.len())).filter(|list| !list.is_empty())
}
