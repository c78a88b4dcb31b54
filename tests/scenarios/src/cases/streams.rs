//! How a function's stream is found, and what happens when its work goes elsewhere.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use gpu_timed::report::Reason;
use gpu_timed::{AsStream, RawStream, StreamRef, gpu_timed, scope, use_stream};

use crate::host::{Gpu, Lane, MS, US, hidden, is_watched};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let scenario = suite.add("streams/rules", rules, check_rules);
    scenario.also_unwatched();
    let scenario = suite.add("streams/dropped", dropped, check_dropped);
    scenario.also_unwatched();
    suite.add("streams/changes", changes, check_changes);
    suite.add("streams/mistaken", mistaken, check_mistaken);
}

const CALLS: u64 = 10;

/// Repeats `call`, each time on an idle GPU.
fn repeat(gpu: &Gpu, call: impl Fn()) {
    for _ in 0..CALLS {
        call();
        gpu.sync();
    }
}

type Alias = Arc<CudaStream>;

#[gpu_timed]
fn by_parameter(_stream: &Alias, lane: &Lane) {
    lane.spin(MS);
}

#[gpu_timed(stream = lane.stream)]
fn by_argument(_decoy: &Alias, lane: &Lane) {
    hidden("enclosed", lane, MS);
}

struct Engine(Option<Lane>);

impl AsStream for Engine {
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        self.0.as_ref()?.stream.as_stream()
    }
}

#[gpu_timed]
impl Engine {
    fn by_self(&self) {
        self.0.as_ref().unwrap().spin(MS);
    }

    fn drops_its_stream(&mut self) {
        self.0.take().unwrap().spin(MS);
    }
}

#[gpu_timed(label = label)]
fn run_any(label: &str, work: &dyn Fn()) {
    work();
}

fn rules() {
    let gpu = Gpu::open();
    let (lane, decoy) = (gpu.lane(), gpu.lane());
    {
        let _outranked = use_stream(&decoy.stream);
        repeat(&gpu, || by_argument(&decoy.stream, &lane));
        repeat(&gpu, || by_parameter(&lane.stream, &lane));
        repeat(&gpu, || Engine(Some(lane.clone())).by_self());
        {
            let _declared = use_stream(&lane.stream);
            repeat(&gpu, || hidden("declared", &lane, MS));
        }
        repeat(&gpu, || hidden("restored", &decoy, MS));
    }
    repeat(&gpu, || {
        // SAFETY: the stream outlives the scope.
        let _scope = scope!("raw", stream = unsafe { RawStream::new(lane.bind()) });
        lane.spin(MS);
    });
    repeat(&gpu, || hidden("seen", &lane, MS));
    repeat(&gpu, || run_any("ex", &|| lane.spin_ex(MS)));
    repeat(&gpu, || run_any("ptsz", &|| lane.spin_ptsz(MS)));
    let graph = lane.capture(|| lane.spin(MS));
    repeat(&gpu, || run_any("graph", &|| lane.replay(&graph, 1)));
}

fn check_rules(run: &Run) {
    for name in [
        "by_argument",
        "hidden[enclosed]",
        "by_parameter",
        "by_self",
        "hidden[declared]",
        "hidden[restored]",
        "raw",
    ] {
        run.measures(name, CALLS, MS, Slack::QueueEmpty);
    }
    for name in ["hidden[seen]", "run_any[ex]", "run_any[ptsz]", "run_any[graph]"] {
        if run.is_watched {
            run.measures(name, CALLS, MS, Slack::QueueEmpty);
            let row = run.row(name);
            let has_settled = row.record_samples > 0 && row.event_samples > CALLS / 2;
            run.expect(has_settled, &format!("{name} to go from records to events"));
        } else {
            run.has_host_time_only(name, CALLS, Reason::NoStream);
        }
    }
    if run.is_watched {
        let streams = run.row("run_any[ptsz]").streams;
        let is_per_thread = matches!(&streams[..], [one] if one.name.starts_with("per-thread"));
        run.expect(is_per_thread, "a null `_ptsz` stream to be the per-thread one");
    }
}

#[gpu_timed]
fn consumes(stream: Alias, gpu: &Gpu) {
    gpu.lane_on(stream).spin(MS);
}

#[gpu_timed]
fn consumes_hidden(lane: Lane) {
    lane.spin(MS);
    drop(lane);
}

fn dropped() {
    let gpu = Gpu::open();
    repeat(&gpu, || consumes(gpu.lane().stream, &gpu));
    repeat(&gpu, || Engine(Some(gpu.lane())).drops_its_stream());
    if is_watched() {
        repeat(&gpu, || run_any("fresh", &|| gpu.lane().spin(MS)));
        // It settles on a stream, which then goes during a call and is replaced at the same address.
        for _ in 0..2 {
            let lane = gpu.lane();
            repeat(&gpu, || consumes_hidden(lane.clone()));
            consumes_hidden(lane);
            gpu.sync();
        }
    }
}

fn check_dropped(run: &Run) {
    run.measures("consumes", CALLS, MS, Slack::QueueEmpty);
    run.measures("drops_its_stream", CALLS, MS, Slack::QueueEmpty);
    if run.is_watched {
        run.measures("run_any[fresh]", CALLS, MS, Slack::QueueEmpty);
        let reasons = [Reason::StreamDestroyed, Reason::OtherStream];
        run.loses_at_most("consumes_hidden", 2 * CALLS + 2, 3, &reasons);
        run.reads("consumes_hidden", MS, Slack::QueueEmpty);
    }
}

/// Takes a millisecond, on `lane` or mostly on `fork`.
#[gpu_timed(label = label)]
fn forks(label: &str, _stream: &Alias, lane: &Lane, fork: Option<&Lane>, joins: bool) {
    let Some(fork) = fork else {
        return lane.spin(MS);
    };
    lane.spin(20 * US);
    fork.wait_for(lane);
    fork.spin(MS - 20 * US);
    if joins {
        lane.wait_for(fork);
    }
}

fn changes() {
    let gpu = Gpu::open();
    let (first, second) = (gpu.lane(), gpu.lane());
    for lane in [&first, &second, &gpu.legacy(), &first] {
        repeat(&gpu, || hidden("moves", lane, MS));
    }
    repeat(&gpu, || {
        hidden("alternates", &first, MS);
        hidden("alternates", &second, MS);
    });
    let stream = &first.stream;
    repeat(&gpu, || {
        forks("always", stream, &first, Some(&second), false);
    });
    repeat(&gpu, || forks("joins", stream, &first, Some(&second), true));
    for fork in [None, Some(&second)] {
        repeat(&gpu, || forks("later", stream, &first, fork, false));
    }
}

fn check_changes(run: &Run) {
    for (name, calls, changes) in [
        ("hidden[moves]", 4 * CALLS, 3),
        ("hidden[alternates]", 2 * CALLS, 1),
        ("forks[always]", CALLS, 0),
        ("forks[joins]", CALLS, 0),
        ("forks[later]", 2 * CALLS, 1),
    ] {
        run.loses_at_most(name, calls, changes, &[Reason::OtherStream]);
        run.reads(name, MS, Slack::QueueEmpty);
    }
}

#[gpu_timed(stream = wrong.stream)]
fn names_the_wrong_stream(wrong: &Lane, lane: &Lane) {
    lane.spin(MS);
}

fn mistaken() {
    let gpu = Gpu::open();
    let (lane, wrong) = (gpu.lane(), gpu.legacy());
    repeat(&gpu, || names_the_wrong_stream(&wrong, &lane));
    repeat(&gpu, || by_parameter(&wrong.stream, &lane));
    let _declared = use_stream(&wrong.stream);
    repeat(&gpu, || hidden("declared", &lane, MS));
}

fn check_mistaken(run: &Run) {
    for name in ["names_the_wrong_stream", "by_parameter", "hidden[declared]"] {
        run.loses_at_most(name, CALLS, 1, &[Reason::OtherStream]);
        run.reads(name, MS, Slack::QueueEmpty);
    }
}
