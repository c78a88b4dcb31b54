//! Async functions, whose polls are timed.

use std::pin::pin;
use std::task::{Context, Waker};

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;
use tokio::task::yield_now;

use crate::host::{Gpu, Lane, MS, US, hidden, named};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let scenario = suite.add("async/interleaved", interleaved, check);
    scenario.also_unwatched().alone();
}

const ROUNDS: u64 = 8;

#[gpu_timed(stream = lane.stream, label = label)]
async fn request(label: &str, lane: &Lane, nanos: u64) {
    lane.spin(nanos);
    yield_now().await;
    hidden(label, lane, nanos);
}

#[gpu_timed]
async fn unnamed(lane: &Lane) {
    lane.spin(MS);
    yield_now().await;
    lane.spin(MS);
}

fn is_done(future: std::pin::Pin<&mut impl Future>) -> bool {
    let mut context = Context::from_waker(Waker::noop());
    future.poll(&mut context).is_ready()
}

fn interleaved() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    for _ in 0..ROUNDS {
        let mut short = pin!(request("short", &lane, MS));
        let mut long = pin!(request("long", &lane, 2 * MS));
        let mut unnamed = pin!(unnamed(&lane));
        assert!(!is_done(short.as_mut()) && !is_done(long.as_mut()) && !is_done(unnamed.as_mut()));
        named("between", &lane, MS);
        lane.spin(3 * MS);
        assert!(is_done(short) && is_done(unnamed));
        std::thread::scope(|scope| _ = scope.spawn(|| assert!(is_done(long))));
        lane.sync();
    }
    assert!(!is_done(pin!(request("cancelled", &lane, MS))));
}

fn check(run: &Run) {
    for (name, truth) in [("short", MS), ("long", 2 * MS)] {
        run.measures(&format!("request[{name}]"), ROUNDS, 2 * truth, Slack::QueueEmpty);
        run.measures(&format!("hidden[{name}]"), ROUNDS, truth, Slack::QueueFull);
    }
    if run.is_watched {
        run.measures("unnamed", ROUNDS, 2 * MS, Slack::Nanos(10 * US));
    } else {
        run.has_host_time_only("unnamed", ROUNDS, Reason::NoStream);
    }
    run.counts("request[cancelled]", 0, &[(Reason::Cancelled, 1)]);
    let mut nested = run.paths();
    nested.retain(|path| path.contains('/'));
    let expected = ["request[long]/hidden[long]", "request[short]/hidden[short]"];
    run.equal("nested rows", nested, expected.map(String::from).into());
}
