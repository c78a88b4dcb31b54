//! Calls that have no figure yet, or never get one.

use super::script::{A, Script};
use super::{at, gpu, total, unmeasured};
use crate::log::Method::{Events, Records};
use crate::report::Reason;

#[test]
fn a_call_is_still_running_then_unfinished_then_a_sample() {
    for method in [Events, Records] {
        let mut s = Script::new();
        let running = s.begin("f", method).kernel(A, 100).read_log().peek();
        assert_eq!(unmeasured(at(&running, "f")), [(Reason::StillRunning, 1)]);
        assert_eq!(unmeasured(at(&s.end().read_log().peek(), "f")), [(Reason::Unfinished, 1)]);
        assert_eq!(s.held(), [1, 1, 2]);
        assert_eq!((at(&s.report(), "f").samples, s.held()), (1, [0; 3]));
    }
}

#[test]
fn calls_with_no_time_give_their_reason() {
    let mut s = Script::new();
    let future = s.begin("empty", Events).end().future("dropped");
    s.poll(future, Records).kernel(A, 100).end().drop_future(future, false);
    s.event_error = Some(Reason::DriverError);
    let report = s.begin("faulty", Events).kernel(A, 100).end().report();
    assert_eq!(unmeasured(at(&report, "empty")), [(Reason::NoGpuWork, 1)]);
    assert_eq!(unmeasured(at(&report, "dropped")), [(Reason::Cancelled, 1)]);
    assert_eq!(unmeasured(at(&report, "faulty")), [(Reason::DriverError, 1)]);
}

#[test]
fn warm_up_is_kept_apart() {
    let mut s = Script::new();
    s.warmup = 1;
    let report =
        s.begin("f", Events).kernel(A, 900).end().begin("f", Events).kernel(A, 100).end().report();
    let f = at(&report, "f");
    assert_eq!(
        (f.warmup_calls, total(f.warmup.gpu_ns.as_ref()), gpu(f)),
        (1, Some(900), Some(100))
    );
}

#[test]
fn a_reset_forgets_finished_waiting_and_running_calls() {
    let mut s = Script::new();
    s.begin("finished", Records).kernel(A, 100).end().report();
    s.begin("waiting", Records).kernel(A, 100).end().begin("running", Records).kernel(A, 100);
    let names: Vec<_> =
        s.read_log().reset(false).peek().functions.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["running"]);
    let report = s.end().begin("later", Records).kernel(A, 30).end().report();
    assert_eq!(
        (report.functions.len(), gpu(at(&report, "later")), s.held()),
        (1, Some(30), [0; 3])
    );
}

#[test]
fn a_thread_that_ends_lets_go_of_its_open_calls() {
    let mut s = Script::new();
    let report =
        s.begin("outer", Records).begin("inner", Events).kernel(A, 100).end_thread().report();
    for function in ["outer", "outer/inner"].map(|path| at(&report, path)) {
        assert_eq!((function.calls, unmeasured(function)), (1, vec![(Reason::StillRunning, 1)]));
    }
    assert_eq!(s.held(), [0; 3]);
}

#[test]
fn a_call_that_outlasts_its_caller_moves_out_of_it() {
    let mut s = Script::new();
    s.begin("first", Records).begin("second", Records).kernel(A, 100).end_at(0);
    let report = s.kernel(A, 30).end().report();
    assert_eq!(["first", "second"].map(|path| gpu(at(&report, path))), [Some(100), Some(130)]);
}

#[test]
fn a_future_can_be_polled_inside_its_own_parent() {
    let mut s = Script::new();
    let future = s.future("f");
    let parent = s.poll(future, Records).share();
    s.end().help(parent).poll(future, Records).kernel(A, 100).end().end();
    let report = s.unshare(parent).drop_future(future, true).report();
    assert_eq!((gpu(at(&report, "f")), s.held()), (Some(100), [0; 3]));
}
