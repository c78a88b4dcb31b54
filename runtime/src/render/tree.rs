//! The call tree in the order that it is shown, with shares and self times.

use std::cmp::Reverse;

use super::figures::{Clock, Total, Trust, has_detached_replays};
use crate::report::{Function, Nanos, Node, Reason};

/// A view of [`Report::tree`](crate::Report::tree) on one clock. Indices are the report's.
pub(crate) struct CallTree<'a> {
    pub(crate) nodes: &'a [Node],
    pub(crate) clock: Clock,
    /// The outermost calls, heaviest first.
    pub(crate) roots: Vec<usize>,
    /// What each node calls, heaviest first.
    pub(crate) children: Vec<Vec<usize>>,
    /// The time that each node stands for, even if only its children were measured.
    pub(crate) weights: Vec<Nanos>,
    /// Whether each node, or one below it, has [detached replays](has_detached_replays).
    pub(crate) holds_replays: Vec<bool>,
    /// The time that shares are of.
    pub(crate) whole: Nanos,
}

impl<'a> CallTree<'a> {
    pub(crate) fn new(nodes: &'a [Node], clock: Clock) -> Self {
        let mut tree = Self {
            nodes,
            clock,
            roots: Vec::new(),
            children: vec![Vec::new(); nodes.len()],
            weights: vec![Nanos(0); nodes.len()],
            holds_replays: vec![false; nodes.len()],
            whole: Nanos(0),
        };
        // Going backwards reaches each node after all of its children.
        for (index, node) in nodes.iter().enumerate().rev() {
            tree.weigh(index);
            match node.parent.filter(|&parent| parent < index) {
                Some(parent) => tree.children[parent].push(index),
                None => tree.roots.push(index),
            }
        }
        let roots = std::mem::take(&mut tree.roots);
        tree.whole = tree.together(&roots);
        tree.roots = tree.heaviest_first(roots);
        tree
    }

    fn weigh(&mut self, index: usize) {
        let function = &self.nodes[index].function;
        let children = std::mem::take(&mut self.children[index]);
        let children = self.heaviest_first(children);
        let replayed = self.clock == Clock::Gpu && has_detached_replays(function);
        let replays_below = children.iter().any(|&child| self.holds_replays[child]);
        let below = self.together(&children);
        self.weights[index] = match self.clock.total(function) {
            None => below,
            // It captured a graph, which ran later and outside it.
            Some(own) if replays_below && !replayed => own.time.max(below),
            Some(own) if own.trust != Trust::AtLeast => own.time,
            // Children on several streams overlap, so their sum says nothing.
            Some(own) => {
                own.time.max(children.first().map_or(Nanos(0), |&child| self.weights[child]))
            }
        };
        self.holds_replays[index] = replayed || replays_below;
        self.children[index] = children;
    }

    /// The time of `siblings`. Any of them may launch the graphs that others were captured in, so
    /// replays and the rest are never added up.
    fn together(&self, siblings: &[usize]) -> Nanos {
        let sum = |replays: bool| -> Nanos {
            let group = siblings.iter().filter(|&&node| self.holds_replays[node] == replays);
            group.map(|&node| self.weights[node]).sum()
        };
        sum(true).max(sum(false))
    }

    fn heaviest_first(&self, mut siblings: Vec<usize>) -> Vec<usize> {
        siblings.sort_by_key(|&index| {
            let function = &self.nodes[index].function;
            let shown = |clock: Clock| clock.shown_stats(function).map(|stats| stats.total);
            let times = (self.weights[index], shown(self.clock), shown(Clock::Host));
            (Reverse(times), &function.name, &function.label)
        });
        siblings
    }

    /// Each node with its depth, from the top of the table down.
    pub(crate) fn walk(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let mut stack: Vec<_> = self.roots.iter().rev().map(|&root| (root, 0)).collect();
        std::iter::from_fn(move || {
            let (node, depth) = stack.pop()?;
            stack.extend(self.children[node].iter().rev().map(|&child| (child, depth + 1)));
            Some((node, depth))
        })
    }

    pub(crate) fn share(&self, time: Nanos) -> Option<f64> {
        (self.whole.0 > 0).then(|| time.0 as f64 / self.whole.0 as f64)
    }

    /// The part of a node's total that none of its children explains, where subtracting is sound.
    pub(crate) fn self_time(&self, index: usize) -> Option<Total> {
        let parent = &self.nodes[index].function;
        let Total { time: total, mut trust } = self.whole_total(parent)?;
        let mut inside = Nanos(0);
        for &child in &self.children[index] {
            let Node { function, warmup_in_parent_ns, .. } = &self.nodes[child];
            let part = self.whole_total(function)?;
            inside += part.time;
            if part.trust == Trust::Estimate {
                trust = Trust::Estimate;
            }
            match self.clock {
                Clock::Gpu if runs_within(function, parent) => inside += *warmup_in_parent_ns,
                // The report does not say how much host time warm-up took in a warm parent.
                Clock::Host if function.warmup_calls == 0 => {}
                Clock::Host if parent.warmup_calls == 0 => {
                    inside += function.warmup.host_ns.as_ref()?.total;
                }
                _ => return None,
            }
        }
        // An estimate that is held to its caller's leaves nothing, whatever the truth.
        let fits = inside < total || (inside == total && trust != Trust::Estimate);
        (inside.0 > 0 && fits).then(|| Total { time: total.since(inside), trust })
    }

    /// The total, if every call that took time is in it or in its estimate.
    fn whole_total(&self, function: &Function) -> Option<Total> {
        const NOTHING: Total = Total { time: Nanos(0), trust: Trust::Exact };
        let is_harmless = |reason: Reason| match reason {
            Reason::NoGpuWork | Reason::SampledOut => true,
            Reason::Captured => function.replay_samples > 0,
            _ => false,
        };
        let is_known = function.unmeasured_for(Reason::SampledOut) == 0
            || function.samples + function.unmeasured_for(Reason::NoGpuWork) > 0;
        let complete = is_known
            && function.lower_bounds.is_empty()
            && function
                .unmeasured
                .iter()
                .all(|(&reason, &calls)| calls == 0 || is_harmless(reason));
        match (self.clock, self.clock.total(function)) {
            (Clock::Gpu, total) => complete.then(|| total.unwrap_or(NOTHING)),
            (Clock::Host, Some(total)) => (total.trust != Trust::AtLeast).then_some(total),
            (Clock::Host, None) => (function.calls == function.warmup_calls).then_some(NOTHING),
        }
    }
}

/// Whether the child's GPU spans lie in the parent's, one after another.
fn runs_within(child: &Function, parent: &Function) -> bool {
    // Events time one stream, so several streams then mean several calls, and not a fork.
    let one_stream_a_call =
        parent.streams.len() <= 1 || parent.event_samples > parent.record_samples;
    let same_streams = child.streams == parent.streams && one_stream_a_call;
    (child.samples == 0 || same_streams)
        && (!has_detached_replays(child) || has_detached_replays(parent))
}
