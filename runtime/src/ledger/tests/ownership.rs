//! Whose work a launch is. Thread 0 makes the call, and thread 1 may be working for it.

use super::script::{A, B, Script};
use super::{at, busy, gpu, unmeasured};
use crate::log::Method::Records;
use crate::report::{Reason, Report, Shortfall};

/// The time of the kernels that it was given, and how many of its calls may own more.
fn owned(report: &Report, path: &str) -> (Option<u64>, u64) {
    let function = at(report, path);
    (busy(function), function.lower_bounds.get(&Shortfall::OtherThreads).copied().unwrap_or(0))
}

#[test]
fn a_launch_belongs_to_the_open_calls_of_its_own_thread() {
    let mut s = Script::new();
    s.begin("outer", Records).kernel(A, 10).begin("inner", Records).kernel(A, 100).end();
    s.on(1).sees(0, 3).begin("outer", Records).kernel(B, 1000).end();
    let report = s.on(0).end().report();
    assert_eq!(owned(&report, "outer/inner"), (Some(100), 0));
    assert_eq!(owned(&report, "outer"), (Some(1110), 0));
}

#[test]
fn a_parent_takes_a_helpers_work_even_after_its_call_has_returned() {
    let mut s = Script::new();
    let parent = s.begin("f", Records).share();
    s.end().on(1).help(parent).kernel(B, 100).on(0).unshare(parent).host(500);
    s.on(1).begin("inner", Records).kernel(B, 30).end();
    assert_eq!(unmeasured(at(&s.report(), "f")), [(Reason::Unfinished, 1)]);
    let report = s.end().kernel(B, 1000).report();
    assert_eq!([owned(&report, "f"), owned(&report, "f/inner")], [(Some(130), 0), (Some(30), 0)]);
}

#[test]
fn a_blocked_caller_takes_launches_and_timed_calls() {
    let mut s = Script::new();
    s.begin("f", Records)
        .on(1)
        .sees(0, 1)
        .kernel(B, 100)
        .begin("inner", Records)
        .kernel(B, 30)
        .end();
    let report = s.on(0).end().report();
    assert_eq!([owned(&report, "f"), owned(&report, "f/inner")], [(Some(130), 0), (Some(30), 0)]);
}

#[test]
fn one_look_does_not_make_a_helper_of_a_thread_that_has_made_calls_beside_another() {
    let mut s = Script::new();
    s.begin("f", Records).kernel(A, 10).on(1).sees(0, -1).begin("g", Records).kernel(B, 30).end();
    let report = s.sees(0, 1).begin("g", Records).kernel(B, 30).end().on(0).end().report();
    assert_eq!([owned(&report, "f"), owned(&report, "g")], [(Some(10), 1), (Some(60), 0)]);
}

#[test]
fn a_running_caller_takes_launches_on_its_stream() {
    let mut s = Script::new();
    s.begin("f", Records).kernel(A, 10).on(1).sees(0, -1).kernel(A, 100);
    assert_eq!(owned(&s.on(0).end().report(), "f"), (Some(110), 0));
}

#[test]
fn a_pending_future_takes_a_workers_launches_but_not_its_executors() {
    let mut s = Script::new();
    let future = s.future("f");
    s.poll(future, Records).end().kernel(A, 1000).on(1).kernel(B, 100);
    let report = s.on(0).host(500).poll(future, Records).end().drop_future(future, true).report();
    assert_eq!((owned(&report, "f"), gpu(at(&report, "f"))), ((Some(100), 0), Some(100)));
}

#[test]
fn a_loader_is_not_absorbed_when_the_caller_happens_to_block() {
    let mut s = Script::new();
    s.on(1).sees(0, -2).kernel(B, 50).on(0).begin("f", Records).kernel(A, 10);
    s.on(1).sees(0, 1).kernel(B, 1000);
    assert_eq!(owned(&s.on(0).end().report(), "f").0, Some(10));
}

#[test]
fn a_mark_is_cleared_once_the_other_thread_works_outside_the_calls() {
    let mut s = Script::new();
    s.begin("outer", Records).begin("f", Records).kernel(A, 10).on(1).sees(0, -1).kernel(B, 100);
    let marks = |report: Report| ["outer", "outer/f"].map(|path| owned(&report, path));
    assert_eq!(marks(s.on(0).end().end().report()), [(Some(10), 1); 2]);
    assert_eq!(marks(s.on(1).kernel(B, 100).report()), [(Some(10), 0); 2]);
}

#[test]
fn work_that_two_callers_may_own_marks_both_for_good() {
    let mut s = Script::new();
    s.begin("f", Records).kernel(A, 10).on(2).begin("g", Records).kernel(A, 20);
    s.on(1).sees(0, 1).sees(2, 1).kernel(B, 100).on(2).end().on(0).end();
    let report = s.on(1).kernel(B, 100).report();
    assert_eq!([owned(&report, "f"), owned(&report, "g")], [(Some(10), 1), (Some(20), 1)]);
}

#[test]
fn a_call_that_has_returned_does_not_compete_for_its_stream() {
    let mut s = Script::new();
    s.on(2).begin("f", Records).kernel(A, 10);
    let future = s.on(0).begin("spawner", Records).kernel(A, 1).future("task");
    s.end().poll(future, Records).on(1).kernel(A, 100);
    let report = s.on(2).end().on(0).end().drop_future(future, true).report();
    assert_eq!(owned(&report, "f"), (Some(110), 0));
}

#[test]
fn a_caller_is_marked_though_the_suspect_inside_it_is_gone() {
    let mut s = Script::new();
    s.on(1).sees(0, -1).on(0).begin("outer", Records).kernel(A, 10).begin("brief", Records);
    s.on(1).begin("other", Records).on(0).end().on(1).kernel(B, 100).end();
    assert_eq!(owned(&s.on(0).end().report(), "outer"), (Some(10), 1));
}
