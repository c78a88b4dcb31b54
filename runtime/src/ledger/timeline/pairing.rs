//! Follows the offset between a GPU's clock and the host's as it drifts, with no extra GPU work.
//!
//! The GPU cannot reach a marker before the host queued it, so each marker gives a lower bound on
//! the offset. The bound is tight, to a launch latency, whenever the stream was idle.

use std::collections::BTreeMap;

/// Only the tightest bound in each stretch of this length is kept.
const WINDOW_NANOS: i64 = 50_000_000;
/// The clocks drift apart by less than one part in this. A bound that falls faster is not tight.
const DRIFT_ONE_IN: i64 = 10_000;

#[derive(Clone, Copy)]
struct Bound {
    position: i64,
    offset: i64,
}

#[derive(Default)]
pub(super) struct Pairing {
    tightest: BTreeMap<i64, Bound>,
}

/// The tight bounds, in order. The offset is linear between them.
pub(super) struct Curve(Vec<Bound>);

impl Pairing {
    pub(super) fn add(&mut self, position: i64, host: i64) {
        let bound = Bound { position, offset: host - position };
        let kept = self.tightest.entry(position.div_euclid(WINDOW_NANOS)).or_insert(bound);
        if bound.offset > kept.offset {
            *kept = bound;
        }
    }

    pub(super) fn curve(&self) -> Curve {
        let is_loose_beside = |bound: &Bound, other: &Bound| {
            other.offset - bound.offset > (other.position - bound.position).abs() / DRIFT_ONE_IN
        };
        let mut tight: Vec<Bound> = Vec::new();
        for bound in self.tightest.values() {
            while tight.pop_if(|last| is_loose_beside(last, bound)).is_some() {}
            if !tight.last().is_some_and(|last| is_loose_beside(bound, last)) {
                tight.push(*bound);
            }
        }
        Curve(tight)
    }
}

impl Curve {
    pub(super) fn on_host(&self, position: i64) -> i64 {
        let next = self.0.partition_point(|bound| bound.position <= position);
        let offset = match (self.0[..next].last(), self.0.get(next)) {
            (Some(before), Some(after)) => {
                let share =
                    (position - before.position) as f64 / (after.position - before.position) as f64;
                before.offset + (share * (after.offset - before.offset) as f64) as i64
            }
            (Some(only), None) | (None, Some(only)) => only.offset,
            (None, None) => 0,
        };
        position + offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_drift_either_way_and_ignores_queued_markers() {
        for drift_ppm in [-20, 20] {
            let true_host = |position: i64| 7_000_000 + position + position / 1_000_000 * drift_ppm;
            let mut pairing = Pairing::default();
            for millis in 0..60_000 {
                let position = millis * 1_000_000;
                // The stream is idle for a moment each second, and otherwise 5 ms behind.
                let queued_for = if millis % 1000 == 0 { 3_000 } else { 5_000_000 };
                pairing.add(position, true_host(position) - queued_for);
            }
            let curve = pairing.curve();
            for position in [0, 1_500_000_000, 58_700_000_000] {
                let error = curve.on_host(position) - true_host(position);
                assert!((-3_100..=0).contains(&error), "{error} ns at {position}");
            }
        }
    }
}
