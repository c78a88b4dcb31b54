//! Seeded random programs. The simulator charges nothing for markers here, so each call's true
//! time is exactly the sum of its kernels.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use gpu_timed::report::{Function, Reason, Shortfall};
use gpu_timed::{Report, gpu_timed};

use super::faults::RUNTIME_CALLS;
use crate::host::{
    CAPTURE_MODES, Gpu, Lane, US, current_context, is_primary_active, is_watched, on_threads,
    pause, simulator, soon, start_timing,
};
use crate::runner::Suite;

const ROUNDS: u64 = 12;
const ACTIONS_PER_THREAD: usize = 25;

pub fn add(suite: &mut Suite) {
    for seed in 0..48 {
        let has_errors = seed % 2 == 1;
        let name = format!("random/{seed}{}", if has_errors { "-errors" } else { "" });
        let check = |run: &crate::runner::Run| run.says("samples:");
        let scenario = suite.add(name, move || play(seed, has_errors), check);
        scenario.also_unwatched().simulated().measuring_all().env("GPU_SIM_IDEAL", "1");
        scenario.with_lower_bounds().expects_notes = has_errors;
        scenario.is_long = seed >= 8;
        if seed % 8 >= 6 {
            scenario.env("GPU_TIMED_KERNELS", "1").with_notes();
        }
    }
}

enum Step {
    Spin(u64),
    Call(Call),
}

/// A call with a row of its own, and how often it has been made.
#[derive(Default)]
struct Call {
    label: usize,
    names_stream: bool,
    steps: Vec<Step>,
    eager: AtomicU64,
    captured: AtomicU64,
    replayed: AtomicU64,
}

#[gpu_timed(label = call.label, stream = lane.stream)]
fn named_call(call: &Call, lane: &Lane) {
    call.run_steps(lane);
}

#[gpu_timed(label = call.label)]
fn hidden_call(call: &Call, lane: &Lane) {
    call.run_steps(lane);
}

impl Call {
    fn random(random: &mut Rng, labels: &mut std::ops::RangeFrom<usize>, depth: u32) -> Self {
        let mut step = |random: &mut Rng| {
            if depth < 3 && random.bool() {
                Step::Call(Self::random(random, labels, depth + 1))
            } else {
                Step::Spin(random.u64(US..80 * US))
            }
        };
        Self {
            steps: (0..random.u8(1..=3)).map(|_| step(random)).collect(),
            label: labels.next().unwrap(),
            names_stream: random.u8(..3) == 0 || (depth == 0 && !is_watched()),
            ..Self::default()
        }
    }

    fn run(&self, lane: &Lane) {
        if self.names_stream {
            named_call(self, lane);
        } else {
            hidden_call(self, lane);
        }
    }

    fn run_steps(&self, lane: &Lane) {
        for step in &self.steps {
            match step {
                Step::Spin(nanos) => lane.spin(*nanos),
                Step::Call(call) => call.run(lane),
            }
        }
    }

    fn truth(&self) -> u64 {
        let time = |step: &Step| match step {
            Step::Spin(nanos) => *nanos,
            Step::Call(call) => call.truth(),
        };
        self.steps.iter().map(time).sum()
    }

    /// This call and all inside it.
    fn family(&self) -> Vec<&Self> {
        let inner = self.steps.iter().flat_map(|step| match step {
            Step::Spin(_) => Vec::new(),
            Step::Call(call) => call.family(),
        });
        inner.chain([self]).collect()
    }
}

fn act(random: &mut Rng, roots: &[Call], lanes: &[Lane; 2]) {
    let root = &roots[random.usize(..roots.len())];
    // Mostly one stream, so that functions settle on it.
    let chosen = usize::from(random.u8(..5) == 0);
    let (lane, other) = (&lanes[chosen], &lanes[1 - chosen]);
    match random.u8(..16) {
        0 => lane.spin(random.u64(..200 * US)),
        1 => pause(random.u64(..300 * US)),
        2 => lane.sync(),
        3 => drop(gpu_timed::report()),
        4 => {
            other.spin(100 * US);
            // Injected errors reach the event that this needs.
            let _ = lane.stream.join(&other.stream);
        }
        5 | 6 => {
            // In global mode the other threads' own syncs would destroy the capture.
            let mode = CAPTURE_MODES[random.usize(1..3)];
            let graph = lane.try_capture(mode, || root.run(lane)).unwrap();
            let replays = random.u64(..4);
            lanes[random.usize(..2)].replay(&graph, replays);
            root.captured.fetch_add(1, Relaxed);
            root.replayed.fetch_add(replays, Relaxed);
        }
        _ => {
            root.run(lane);
            root.eager.fetch_add(1, Relaxed);
        }
    }
}

fn play(seed: u64, has_errors: bool) {
    let (mut random, mut labels) = (Rng::with_seed(seed), 0..);
    let roots = [(); 5].map(|()| Call::random(&mut random, &mut labels, 0));
    let gpu = Gpu::open();
    start_timing();
    if has_errors {
        simulator::fail_calls(RUNTIME_CALLS, random.u32(20..200), seed);
    }
    for _ in 0..ROUNDS {
        let round = random.u64(..u64::MAX / 2);
        let threads = random.u64(1..=4);
        let ready = std::sync::Barrier::new(threads as usize);
        on_threads(threads, |thread| {
            let (mut random, lanes) = (Rng::with_seed(round + thread), [gpu.lane(), gpu.lane()]);
            // The simulator's one lock blocks threads, and a new one could pass for their helper.
            start_timing();
            ready.wait();
            for _ in 0..ACTIONS_PER_THREAD {
                act(&mut random, &roots, &lanes);
                assert_eq!(current_context(), Some(gpu.context.cu_ctx()));
            }
        });
        gpu.sync();
        drop(gpu_timed::report());
    }
    simulator::fail_calls(c"", 0, 0);

    let report = gpu_timed::report();
    for root in &roots {
        for call in root.family() {
            compare(&report, root, call, has_errors);
        }
    }
    let calls: u64 = report.functions.iter().map(|row| row.calls).sum();
    let objects = simulator::live_objects().unwrap() as u64;
    println!("{calls} calls, {objects} driver objects");
    assert!(objects < calls / 2, "events are not reused");
    drop(gpu);
    assert!(soon(5, || !is_primary_active()), "the context is kept");
}

fn compare(report: &Report, root: &Call, call: &Call, has_errors: bool) {
    let label = Some(call.label.to_string());
    let row = report.functions.iter().find(|row| row.label == label);
    let row: &Function = row.expect("every root is called");
    let [eager, captured, replayed] =
        [&root.eager, &root.captured, &root.replayed].map(|count| count.load(Relaxed));
    let told = format!(
        "call {}: made {eager} eager, {captured} captured, {replayed} replayed; counted {} with {} replays, {:?}",
        call.label, row.calls, row.replay_samples, row.unmeasured
    );
    let replayed = if is_watched() { replayed } else { 0 };
    assert_eq!(row.calls, eager + captured + replayed, "{told}");
    for (&reason, &count) in &row.unmeasured {
        let is_expected = match reason {
            Reason::Captured => count == captured || has_errors,

            Reason::DriverError => has_errors,
            _ => false,
        };
        assert!(is_expected, "{told}");
    }

    let is_short = has_errors && row.replay_samples < replayed;
    assert!(row.replay_samples == replayed || is_short, "{told}");

    // Threads that block each other may be taken for helpers. And if one is preempted before its
    // call's first launch, a report may find the backlog over with nothing to tell when it ended.
    let in_doubt = row.lower_bounds.get(&Shortfall::UntracedWork);
    assert!(in_doubt.is_none_or(|&calls| calls == 1), "{in_doubt:?} in doubt; {told}");

    let truth = call.truth();
    for (kind, stats) in [("gpu", &row.gpu_ns), ("busy", &row.busy_ns)] {
        for time in stats.iter().flat_map(|stats| [stats.min.0, stats.max.0]) {
            // An elapsed time is an f32 of milliseconds.
            assert!(time.abs_diff(truth) <= 2, "{kind} {time} for {truth} ns; {told}");
        }
    }
}
