//! What holds for any log. A failure names the seed that makes its log.

use std::panic::{RefUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::script::{A, B, Handle, Script};
use crate::cuda::cupti::Queues;
use crate::cuda::{StreamId, StreamKind};
use crate::log::Method::{self, Events, Records, TracedEvents, Unmeasured, UnwatchedEvents};
use crate::report::{Reason, Report, Stats};

const SEEDS: u64 = 300;
const STREAMS: [StreamId; 4] = [
    A,
    B,
    StreamId { number: 3, kind: StreamKind::Legacy },
    StreamId { number: 4, kind: StreamKind::Blocking },
];
const METHODS: [Method; 6] =
    [Records, Records, Events, TracedEvents, UnwatchedEvents, Unmeasured(Reason::SampledOut)];

fn for_each_seed(check: impl Fn(u64) + RefUnwindSafe) {
    for seed in 0..SEEDS {
        assert!(catch_unwind(|| check(seed)).is_ok(), "seed {seed}");
    }
}

fn pick<T: Copy>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())]
}

/// With how many of the actions in [`program`] each is made.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One thread, with events only around its outermost calls.
    Plain = 13,
    /// Threads, futures and `Parent`s.
    Concurrent = 19,
    /// Also all that is rare but allowed.
    Odd = 26,
}

/// A program that leaves nothing open.
fn program(seed: u64, kind: Kind) -> Script {
    let (is_plain, is_odd) = (kind == Kind::Plain, kind == Kind::Odd);
    let (random, mut s) = (&mut Rng::with_seed(seed), Script::new());
    let threads = if is_plain { 1 } else { random.u32(1..=3) };
    // A future comes with the thread that polled it last.
    let (mut futures, mut parents) = (Vec::<(Handle, u32)>::new(), Vec::new());
    s.warmup = random.u64(..2);
    s.reset(random.bool()).counted("a", Reason::TooDeep);
    for _ in 0..random.usize(5..80) {
        let (thread, micros) = (random.u32(..threads), random.u64(1..300));
        let (name, stream) = (pick(random, &["a", "b", "c", "d"]), pick(random, &STREAMS));
        let method = pick(random, &METHODS[..if is_odd { 6 } else { 4 }]);
        let depth = s.on(thread).host(pick(random, &[0, 3, 100])).depth();
        let method = if is_plain && depth > 0 { Records } else { method };
        let has_record = !is_odd || random.bool();
        let idle = futures.iter().position(|&(_, last)| s.on(last).depth() == 0);
        s.on(thread);
        match (random.u8(..kind as u8), idle) {
            (0..3, _) => _ = s.begin(name, method),
            (3..7, _) if depth > 0 => _ = s.end(),
            (7..9, _) => _ = s.kernel(A, micros),
            (9, _) => _ = s.sync(stream),
            (10, _) => _ = s.order(stream, pick(random, &STREAMS)),
            (11, _) => _ = s.sees((thread + 1) % 3, random.i8(-3..=3)),
            (12, _) => {
                let nodes = [(Some(0), micros, true), (None, 5, true), (Some(1), 9, has_record)];
                s.replay(&[("x", None), ("y", Some(0))], &nodes);
            }
            (13, _) => futures.push((s.future(name), thread)),
            (14, Some(idle)) => {
                s.poll(futures[idle].0, method);
                futures[idle].1 = thread;
            }
            (15, Some(idle)) => _ = s.drop_future(futures.remove(idle).0, has_record),
            (16, _) if depth > 0 => parents.push(s.share()),
            (17, _) if !parents.is_empty() => _ = s.help(pick(random, &parents)),
            (18, _) if !parents.is_empty() => _ = s.unshare(parents.remove(0)),
            (19..21, _) if depth > 0 => _ = s.end_at(random.usize(..depth)),
            (21, _) => _ = s.close(stream),
            (22, _) => _ = s.end_thread(),
            (23, _) => s.is_tracing ^= true,
            (24, _) => s.event_error = pick(random, &[None, Some(Reason::ContextDestroyed)]),
            (25, _) => _ = s.launch(stream, Queues::Unrecorded, &[(micros, false)]),
            _ => {
                let queues = pick(random, &[Queues::Kernel, Queues::Transfer]);
                s.launch(stream, queues, &[(micros, has_record)]);
            }
        }
    }
    for thread in 0..threads {
        while s.on(thread).depth() > 0 {
            s.end();
        }
    }
    futures.into_iter().fold(&mut s, |s, (future, _)| s.drop_future(future, true));
    parents.into_iter().fold(&mut s, Script::unshare);
    STREAMS.into_iter().fold(&mut s, Script::sync);
    s
}

fn assert_every_call_is_accounted_for(report: &Report) {
    for it in report.functions.iter().chain(report.tree.iter().map(|node| &node.function)) {
        let unmeasured: u64 = it.unmeasured.values().sum();
        assert_eq!(it.calls, it.warmup_calls + it.samples + unmeasured, "{it:?}");
    }
}

#[test]
fn every_call_is_accounted_for_at_every_stage() {
    for_each_seed(|seed| {
        let mut s = program(seed, if seed % 2 == 0 { Kind::Concurrent } else { Kind::Odd });
        assert_every_call_is_accounted_for(&s.read_log().peek());
        assert_every_call_is_accounted_for(&s.give_records(5).peek());
        assert_every_call_is_accounted_for(&s.report());
    });
}

#[test]
fn nothing_is_held_once_everything_is_delivered() {
    for_each_seed(|seed| {
        let mut s = program(seed, Kind::Concurrent);
        s.scatter(&mut Rng::with_seed(!seed)).report();
        assert_eq!(s.held(), [0; 3]);
    });
}

#[test]
fn odd_logs_neither_panic_nor_leave_anything_held() {
    for_each_seed(|seed| {
        let mut s = program(seed, Kind::Odd);
        assert_every_call_is_accounted_for(&s.scatter(&mut Rng::with_seed(!seed)).report());
        assert_eq!(s.held(), [0; 3]);
    });
}

/// Leaves out means, which round by the order of their terms, and the host-bound figure, which is
/// withheld while another stream's records are still to come.
fn figures(report: &Report) -> Vec<String> {
    let exact =
        |stats: &Option<Stats>| stats.as_ref().map(|it| (it.count, it.total, it.min, it.max));
    let rows = report.functions.iter().map(|it| {
        let times = [&it.gpu_ns, &it.busy_ns, &it.host_ns, &it.warmup.gpu_ns].map(exact);
        let counts = (it.calls, it.event_samples, it.record_samples, it.replay_samples);
        format!("{:?}", (&it.name, counts, times, &it.unmeasured, &it.lower_bounds, &it.streams))
    });
    rows.collect()
}

fn assert_arrival_does_not_matter(kind: Kind) {
    for_each_seed(|seed| {
        let scattered = program(seed, kind).scatter(&mut Rng::with_seed(!seed)).report();
        assert_eq!(figures(&scattered), figures(&program(seed, kind).report()));
    });
}

#[test]
fn one_threads_figures_do_not_depend_on_batches_or_order() {
    assert_arrival_does_not_matter(Kind::Plain);
}

#[test]
fn concurrent_figures_do_not_depend_on_batches_or_order() {
    assert_arrival_does_not_matter(Kind::Concurrent);
}
