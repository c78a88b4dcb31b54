//! The timed calls in a graph that is replayed.

use super::script::Script;
use super::{at, busy, gpu, unmeasured};
use crate::log::Method::{Events, Records};
use crate::report::{Reason, Shortfall};

const CALLS: &[(&str, Option<usize>)] = &[("layer", None), ("norm", Some(0)), ("head", None)];

#[test]
fn replays_are_timed_by_node_under_their_launcher() {
    let nodes = [(Some(0), 100, true), (None, 7, true), (Some(1), 20, true), (Some(2), 300, true)];
    let mut s = Script::new();
    let report =
        s.begin("step", Records).replay(CALLS, &nodes).replay(CALLS, &nodes).end().report();
    assert_eq!(gpu(at(&report, "step")), Some(854));
    for (path, span, work) in
        [("step/layer", 254, 240), ("step/layer/norm", 40, 40), ("step/head", 600, 600)]
    {
        let it = at(&report, path);
        assert_eq!(
            (it.calls, it.replay_samples, gpu(it), busy(it)),
            (2, 2, Some(span), Some(work))
        );
        assert!(it.host_ns.is_none() && it.lower_bounds.is_empty());
    }
}

#[test]
fn a_node_with_no_record_touches_only_the_calls_that_own_it() {
    let nodes = [(Some(0), 100, true), (Some(1), 20, false), (Some(2), 300, true)];
    let report = Script::new().replay(CALLS, &nodes).report();
    let [layer, norm, head] = ["layer", "layer/norm", "head"].map(|path| at(&report, path));
    assert_eq!((gpu(layer), busy(layer)), (Some(100), None));
    assert_eq!(layer.lower_bounds, [(Shortfall::UntracedWork, 1)].into());
    assert_eq!(unmeasured(norm), [(Reason::NoRecords, 1)]);
    assert_eq!((gpu(head), head.lower_bounds.len()), (Some(300), 0));
}

#[test]
fn replays_are_counted_at_launch_with_or_without_records() {
    for (is_tracing, reason) in [(true, Reason::Unfinished), (false, Reason::NoRecords)] {
        let mut s = Script::new();
        s.is_tracing = is_tracing;
        s.begin("step", Events).replay(&CALLS[..1], &[(Some(0), 100, true)]).end();
        assert_eq!(unmeasured(at(&s.read_log().peek(), "step/layer")), [(reason, 1)]);
        assert_eq!(gpu(at(&s.report(), "step")), Some(100));
    }
}
