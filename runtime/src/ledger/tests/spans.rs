//! What `gpu`, `busy` and the host-bound figure come to.

use super::script::{A, B, Script};
use super::{at, busy, gpu, total, unmeasured};
use crate::cuda::cupti::Queues;
use crate::log::Method::{Events, Records, TracedEvents};
use crate::report::{Reason, Shortfall};

#[test]
fn both_clocks_read_the_same_span() {
    for (method, samples, busy_time) in
        [(Events, (1, 0), None), (TracedEvents, (1, 0), Some(300)), (Records, (0, 1), Some(300))]
    {
        let mut s = Script::new();
        s.is_tracing = method != Events;
        let report =
            s.begin("f", method).host(10).kernel(A, 100).host(150).kernel(A, 200).end().report();
        let f = at(&report, "f");
        assert_eq!((gpu(f), busy(f), total(f.host_ns.as_ref())), (Some(360), busy_time, Some(160)));
        assert_eq!((f.event_samples, f.record_samples), samples);
    }
}

#[test]
fn a_span_lasts_until_its_call_returns() {
    let report = Script::new().begin("f", Records).kernel(A, 100).host(400).end().report();
    assert_eq!(gpu(at(&report, "f")), Some(400));
}

#[test]
fn backlog_is_not_taken_in_whether_or_not_it_has_records() {
    for is_traced in [true, false] {
        let mut s = Script::new();
        s.is_tracing = is_traced;
        s.kernel(A, 5000).host(10).is_tracing = true;
        let report = s.begin("f", Records).kernel(A, 100).end().report();
        assert_eq!((gpu(at(&report, "f")), at(&report, "f").lower_bounds.len()), (Some(100), 0));
    }
}

#[test]
fn a_slow_query_does_not_hide_that_a_wait_held_the_call_back() {
    let mut s = Script::new();
    s.kernel(B, 1000).order(A, B).begin("f", Records).query(A, 1000).host(1);
    assert_eq!(gpu(at(&s.kernel(A, 100).end().report(), "f")), Some(100));
}

#[test]
fn a_copy_that_blocks_does_not_move_the_start_of_a_call_that_had_not_read_the_clock() {
    let mut s = Script::new();
    s.begin("f", Events).launch(B, Queues::Transfer, &[(900, true)]).end();
    assert_eq!(gpu(at(&s.report(), "f")), Some(900));
}

#[test]
fn streams_that_overlap_count_once_even_if_events_saw_only_one() {
    for method in [Events, Records] {
        let report = Script::new().begin("f", method).kernel(A, 100).kernel(B, 300).end().report();
        let f = at(&report, "f");
        assert_eq!((gpu(f), f.record_samples, f.streams.len()), (Some(300), 1, 2));
    }
}

#[test]
fn one_streams_backlog_is_left_out_of_a_span_on_several() {
    let mut s = Script::new();
    let report = s.kernel(B, 1000).begin("f", Records).kernel(A, 100).kernel(B, 200).end().report();
    assert_eq!(gpu(at(&report, "f")), Some(300));
}

#[test]
fn a_parent_covers_its_childs_gaps_while_another_stream_has_backlog() {
    let mut s = Script::new();
    s.kernel(B, 1000).begin("outer", Records);
    s.begin("inner", Records).kernel(A, 100).host(300).kernel(A, 100).end();
    let report = s.kernel(B, 50).end().report();
    assert_eq!(gpu(at(&report, "outer/inner")), Some(400));
    assert_eq!((gpu(at(&report, "outer")), busy(at(&report, "outer"))), (Some(450), Some(250)));
}

#[test]
fn work_with_no_record_makes_a_lower_bound_or_no_figure() {
    let mut s = Script::new();
    s.begin("some", Records).kernel(A, 100).launch(A, Queues::Kernel, &[(500, false)]).end();
    s.begin("none", Records).launch(B, Queues::Kernel, &[(500, false)]).end();
    let report = s.host(2000).sync(A).sync(B).report();
    assert_eq!(at(&report, "some").lower_bounds, [(Shortfall::UntracedWork, 1)].into());
    assert_eq!(busy(at(&report, "some")), None);
    assert_eq!(unmeasured(at(&report, "none")), [(Reason::NoRecords, 1)]);
}

#[test]
fn only_host_work_beside_an_idle_gpu_is_host_bound() {
    type Gap = fn(&mut Script) -> &mut Script;
    let gaps: [(&str, u64, Gap); 4] = [
        ("host work", 80, |s| s.host(900)),
        ("host work beside a busy GPU", 0, |s| {
            s.on(1).begin("f", Records).kernel(B, 900).end().on(0).host(900)
        }),
        ("a wait for another stream", 0, |s| {
            s.on(1).begin("f", Records).kernel(B, 900).end().on(0).order(A, B)
        }),
        // No launch shows what it waits for, as when another process has the GPU.
        ("a blocked thread", 0, |s| s.launch(B, Queues::Ordering, &[(900, false)]).sync(B)),
    ];
    for method in [TracedEvents, Records] {
        for (what, percent, gap) in gaps {
            let mut s = Script::new();
            gap(s.begin("f", method).kernel(A, 100)).kernel(A, 100).sync(A).end();
            let report = s.report();
            let idle = &at(&report, "f").idle_permille;
            let most = idle.quantile(1.0).map(|permille| (permille + 10) / 20 * 2);
            assert_eq!(most, Some(percent), "{what}, {method:?}");
        }
    }
}

#[test]
fn a_parent_covers_a_helpers_call() {
    let mut s = Script::new();
    let parent = s.begin("outer", Records).share();
    s.end().on(1).help(parent).begin("inner", Records).host(200).kernel(A, 100).end().end();
    let report = s.unshare(parent).report();
    assert_eq!(["outer", "outer/inner"].map(|path| gpu(at(&report, path))), [Some(300); 2]);
}

#[test]
fn a_parent_on_several_streams_covers_a_child_on_events() {
    let mut s = Script::new();
    s.kernel(B, 1000).begin("outer", TracedEvents);
    s.begin("inner", TracedEvents).kernel(A, 100).host(300).kernel(A, 100).end();
    let report = s.kernel(B, 50).end().report();
    assert!(gpu(at(&report, "outer")) >= gpu(at(&report, "outer/inner")));
}

#[test]
fn a_sampled_call_is_not_estimated_at_more_than_its_caller() {
    let mut s = Script::new();
    s.begin("step", Events).begin("layer", Events).kernel(A, 100).end();
    for _ in 0..9 {
        s.counted("layer", Reason::SampledOut);
    }
    let report = s.kernel(A, 300).end().counted("step", Reason::SampledOut).report();
    let estimate = |path| at(&report, path).gpu_ns.as_ref().map(|gpu| gpu.total + gpu.passed_over);
    assert_eq!(estimate("step/layer"), estimate("step"));
}

#[test]
fn a_copy_behind_a_little_untraced_work_is_not_in_doubt() {
    for backlog in (5..100).step_by(5) {
        let mut s = Script::new();
        s.launch(A, Queues::Unrecorded, &[(backlog, false)]).begin("copy", Records);
        let report = s.launch(A, Queues::Transfer, &[(20, true)]).end().report();
        assert_eq!(at(&report, "copy").lower_bounds, [].into(), "behind {backlog} µs");
    }
}
