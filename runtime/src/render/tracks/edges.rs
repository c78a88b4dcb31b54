//! Moves the edges of one stream's spans where an overlap can only be an error of the clocks.
//!
//! Events and kernel records reach the host's clock by different routes, which disagree by
//! microseconds. That would push a call out of its caller, or into its neighbour.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Slice;
use crate::report::{Nanos, Timeline};

/// Edges that are this close are one instant. CUDA's events resolve about 500 ns.
const SAME_INSTANT: Nanos = Nanos(200);
/// What the clocks' jitter explains. Kernels that overlap for longer ran together, as in a graph.
const SLIGHT_OVERLAP: Nanos = Nanos(5_000);

pub(super) fn join_close(slices: &mut [Slice]) {
    let mut edges: Vec<&mut Nanos> =
        slices.iter_mut().flat_map(|slice| [&mut slice.start, &mut slice.end]).collect();
    edges.sort_unstable();
    let mut instant = None;
    for edge in edges {
        *edge = *instant.insert(
            instant.filter(|&instant| edge.since(instant) <= SAME_INSTANT).unwrap_or(*edge),
        );
    }
}

/// What happened on a thread. Those of one instant come in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// Inner calls first.
    Return { began: Reverse<Nanos>, node: Reverse<usize> },
    /// Outer calls first.
    Enter { returned: Reverse<Nanos>, node: usize },
    /// The calls of one launch are on one clock, and may run side by side, so they keep their order.
    Replay { on_gpu: Nanos, is_start: bool, inner_first: Reverse<Nanos> },
}

/// A stream runs a thread's work in the order that it was queued, so an edge that comes too early
/// for that is delayed.
pub(super) fn follow_host_order(slices: &mut [Slice], timeline: &Timeline) {
    let threads: BTreeSet<usize> =
        slices.iter().filter_map(|slice| slice.call(timeline)?.thread).collect();
    // A replay does not say which thread launched it.
    let launcher = threads.first().copied().filter(|_| threads.len() == 1);

    let mut steps = Vec::with_capacity(2 * slices.len());
    for (index, slice) in slices.iter().enumerate() {
        let Some(call) = slice.call(timeline) else { continue };
        let (began, node) = (call.start_ns, call.node);
        let returned = call.end_ns.max(began + Nanos(1));
        let pair = if call.thread.is_some() {
            [
                (began, Step::Enter { returned: Reverse(returned), node }),
                (returned, Step::Return { began: Reverse(began), node: Reverse(node) }),
            ]
        } else {
            let inner_first = Reverse(slice.start);
            [(slice.start, true), (slice.end.max(slice.start + Nanos(1)), false)]
                .map(|(on_gpu, is_start)| (began, Step::Replay { on_gpu, is_start, inner_first }))
        };
        steps.extend(pair.map(|(time, step)| (call.thread.or(launcher), time, step, index)));
    }
    steps.sort_unstable();

    for of_thread in steps.chunk_by(|one, next| one.0 == next.0) {
        let (mut reached, mut delay) = (Nanos(0), Nanos(0));
        for (.., step, index) in of_thread {
            let slice = &mut slices[*index];
            if matches!(step, Step::Enter { .. } | Step::Replay { is_start: true, .. }) {
                // One clock that is behind delays a run of spans alike. A delay that kept growing
                // would be their own overlap, and would carry them ever further from the truth.
                let early = reached.since(slice.start);
                delay = if delay <= SLIGHT_OVERLAP { early } else { delay.min(early) };
                reached = reached.max(slice.start);
                (slice.start, slice.end) = (reached, slice.end + delay);
            } else {
                reached = reached.max(slice.end).max(slice.start + Nanos(1));
                slice.end = reached;
            }
        }
    }
}

pub(super) fn trim_slight_overlaps(kernels: &mut [Slice]) {
    kernels.sort_by_key(|kernel| kernel.start);
    let mut reached = Nanos(0);
    for kernel in kernels {
        if reached.since(kernel.start) <= SLIGHT_OVERLAP {
            kernel.start = kernel.start.max(reached);
            kernel.end = kernel.end.max(kernel.start + Nanos(1));
        }
        reached = reached.max(kernel.end);
    }
}
