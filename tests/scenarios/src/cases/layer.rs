//! `gpu_timed::layer()`, which times the spans of `tracing`.

use std::pin::pin;
use std::task::{Context, Waker};

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;
use tokio::task::yield_now;
use tracing::{Instrument, Span, info_span, trace_span};
use tracing_subscriber::filter::{EnvFilter, LevelFilter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

use crate::host::process::allocated_mb;
use crate::host::{Gpu, Lane, MS, hidden, is_watched, on_threads, start_timing};
use crate::runner::{Run, Slack, Suite};

const STEPS: u64 = 8;
const MANY: u64 = 200_000;

pub fn add(suite: &mut Suite) {
    suite.add("layer/model", timed(model), check_model).also_unwatched().alone();
    suite.add("layer/one-name", timed(one_name), check_one_name).alone();
    suite.add("layer/threads", timed(threads), check_threads).alone();
    suite.add("layer/out-of-order", timed(out_of_order), check_out_of_order).alone();
    suite.add("layer/recursive", timed(recursive), check_recursive).alone();
    suite.add("layer/instrumented", timed(instrumented), check_instrumented).alone();
    suite.add("layer/sent-guard", timed(sent_guard), check_sent_guard).also_unwatched().alone();
    suite.add("layer/exit-inside", timed(exit_inside), check_exit_inside);
    suite.add("layer/many", timed(many), check_many).host_only();

    let scenario = suite.add("layer/off", timed(off), |run| run.equal("stderr", &*run.stderr, ""));
    scenario.env("GPU_TIMED", "off").summaries(0).without_report();
    add_filters(suite);
}

fn add_filters(suite: &mut Suite) {
    let check = |run: &Run| {
        run.has_paths(&["outer", "outer/inner"]);
        run.measures("outer", STEPS, 2 * MS, Slack::QueueEmpty);
    };
    let installs: [(_, fn()); 4] = [
        ("own", || registry().with(gpu_timed::layer().with_filter(LevelFilter::INFO)).init()),
        ("own-env", || {
            registry().with(gpu_timed::layer().with_filter(EnvFilter::new("info"))).init();
        }),
        ("global", || registry().with(EnvFilter::new("info")).with(gpu_timed::layer()).init()),
        ("fmt", || tracing_subscriber::fmt().finish().with(gpu_timed::layer()).init()),
    ];
    for (name, install) in installs {
        let program = move || {
            install();
            levels();
        };
        suite.add(format!("layer/filter/{name}"), program, check).alone();
    }
    let scenario = suite.add("layer/filter/variable", timed(levels), check);
    scenario.env("GPU_TIMED_FILTER", "layer::*,-detail").alone();
}

fn timed(program: fn()) -> impl Fn() {
    move || {
        registry().with(gpu_timed::layer()).init();
        program();
    }
}

/// Runs `step` on a stream that is declared only where it could not be found.
fn steps(mut step: impl FnMut(&Lane)) {
    let lane = Gpu::open().lane();
    let _declared = (!is_watched()).then(|| gpu_timed::use_stream(&lane.stream));
    for _ in 0..STEPS {
        step(&lane);
        lane.sync();
    }
}

/// As in candle-transformers: each layer makes its spans once, and enters them on every pass.
struct Block {
    block: Span,
    attention: Span,
}

impl Block {
    fn new(index: u64) -> Self {
        Self { block: trace_span!("block", index), attention: trace_span!("attn-rot") }
    }

    fn forward(&self, lane: &Lane) {
        let _entered = self.block.enter();
        self.attention.in_scope(|| lane.spin(MS));
        hidden("mlp", lane, 2 * MS);
    }
}

#[gpu_timed]
fn forward(blocks: &[Block], lane: &Lane) {
    for block in blocks {
        block.forward(lane);
    }
}

fn model() {
    let blocks = [0, 1, 2].map(Block::new);
    steps(|lane| forward(&blocks, lane));
}

fn check_model(run: &Run) {
    let inside = ["forward/block/attn-rot", "forward/block/hidden[mlp]"];
    run.has_paths(&[&["forward", "forward/block"], &inside[..]].concat());
    run.measures("forward", STEPS, 9 * MS, Slack::QueueEmpty);
    run.measures("block", 3 * STEPS, 3 * MS, Slack::QueueEmpty);
    run.measures("attn-rot", 3 * STEPS, MS, Slack::QueueEmpty);
    run.equal("the full name", &*run.row("block").name, concat!(module_path!(), "::block"));
}

mod llama {
    pub const LINES: [u32; 2] = [line!() + 3, line!() + 4];

    pub fn spans() -> [tracing::Span; 3] {
        let plain = tracing::trace_span!("linear");
        let biased = tracing::trace_span!("linear");
        [plain, biased, tracing::trace_span!("attn")]
    }
}

mod bert {
    pub const LINE: u32 = line!() + 3;

    pub fn spans() -> [tracing::Span; 2] {
        [tracing::trace_span!("attn"), tracing::trace_span!("pool")]
    }

    #[gpu_timed::gpu_timed]
    pub fn pool(lane: &super::Lane, nanos: u64) {
        lane.spin(nanos);
    }
}

fn one_name() {
    let spans: Vec<_> = llama::spans().into_iter().chain(bert::spans()).collect();
    steps(|lane| {
        for (span, millis) in spans.iter().zip(1..) {
            span.in_scope(|| lane.spin(millis * MS));
        }
        bert::pool(lane, 6 * MS);
    });
}

fn check_one_name(run: &Run) {
    let [plain, biased] = llama::LINES.map(|line| format!("linear:{line}"));
    let pool = format!("pool:{}", bert::LINE);
    let names = [&plain, &biased, "llama::attn", "bert::attn", &pool, "pool"];
    for (name, millis) in names.into_iter().zip(1..) {
        let row = run.report.functions.iter().find(|row| row.name.ends_with(&format!("::{name}")));
        run.times(name, row.and_then(|row| row.gpu_ns.clone()), millis * MS, Slack::QueueEmpty);
        let is_shown = run.stderr.lines().any(|line| line.starts_with(&format!("{name} ")));
        run.expect(is_shown, &format!("{name} in the summary"));
    }
}

/// One span is entered by each thread in turn, and then by all at once.
fn threads() {
    let (gpu, span) = (Gpu::open(), trace_span!("shared"));
    let lanes = [gpu.lane(), gpu.lane(), gpu.lane()];
    let all_inside = std::sync::Barrier::new(lanes.len());
    for lane in &lanes {
        on_threads(1, |_| span.in_scope(|| lane.spin(2 * MS)));
        lane.sync();
    }
    on_threads(3, |index| {
        let _entered = span.enter();
        lanes[index as usize].spin(2 * MS);
        all_inside.wait();
    });
}

fn check_threads(run: &Run) {
    run.has_paths(&["shared"]);
    run.measures("shared", 6, 2 * MS, Slack::Threads);
}

fn out_of_order() {
    let (first, second) = (trace_span!("first"), trace_span!("second"));
    steps(|lane| {
        let in_first = first.enter();
        lane.spin(MS);
        let _in_second = second.enter();
        lane.spin(2 * MS);
        drop(in_first);
        lane.spin(4 * MS);
    });
}

fn check_out_of_order(run: &Run) {
    run.measures("first", STEPS, 3 * MS, Slack::QueueEmpty);
    run.measures("second", STEPS, 6 * MS, Slack::QueueEmpty);
}

fn recursive() {
    let span = trace_span!("again");
    steps(|lane| {
        let _outer = span.enter();
        lane.spin(2 * MS);
        span.in_scope(|| lane.spin(MS));
        lane.spin(2 * MS);
    });
}

fn check_recursive(run: &Run) {
    run.has_paths(&["again"]);
    let row = run.row("again");
    run.equal("calls", row.calls, 2 * STEPS);
    let [shortest, longest] = row.gpu_ns.map_or([0; 2], |gpu| [gpu.min.0, gpu.max.0]);
    run.expect(shortest < 2 * MS && longest > 4 * MS, "calls of 1 ms inside calls of 5 ms");
}

fn instrumented() {
    steps(|lane| {
        let body = async {
            lane.spin(MS);
            yield_now().await;
            lane.spin(MS);
        };
        let mut future = pin!(body.instrument(trace_span!("request")));
        while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            hidden("between", lane, 3 * MS);
        }
    });
}

fn check_instrumented(run: &Run) {
    run.has_paths(&["hidden[between]", "request"]);
    // `Instrument` enters the span once more, to drop the future.
    run.counts("request", 2 * STEPS, &[(Reason::NoGpuWork, STEPS)]);
    run.reads("request", MS, Slack::QueueEmpty);
}

/// As when a task holds the guard across an `await`, and resumes on another thread.
fn sent_guard() {
    let (kept, outer, after) = (trace_span!("kept"), trace_span!("outer"), trace_span!("after"));
    steps(|lane| {
        let _outer = outer.enter();
        for span in [kept.clone(), trace_span!("closed")] {
            let entered = span.enter();
            lane.spin(MS);
            std::thread::scope(|scope| _ = scope.spawn(|| drop(entered)));
        }
        after.in_scope(|| lane.spin(MS));
        kept.in_scope(|| lane.spin(2 * MS));
    });
}

fn check_sent_guard(run: &Run) {
    run.has_paths(&["outer", "outer/after", "outer/closed", "outer/kept"]);
    run.counts("closed", 0, &[(Reason::ChangedThread, STEPS)]);
    run.equal("host times", run.row("closed").host_ns, None);
    run.counts("kept", STEPS, &[(Reason::ChangedThread, STEPS)]);
    run.reads("kept", 2 * MS, Slack::QueueEmpty);
    run.measures("after", STEPS, MS, Slack::QueueEmpty);
    run.measures("outer", STEPS, 5 * MS, Slack::Threads);
    run.says("exited on another thread");
}

fn exit_inside() {
    // So that the layer's thread-local is the first to be destroyed.
    start_timing();
    let _entered = trace_span!("main").entered();
    hidden("step", &Gpu::open().lane(), MS);
    std::process::exit(0);
}

fn check_exit_inside(run: &Run) {
    run.counts("main", 0, &[(Reason::StillRunning, 1)]);
    run.counts("hidden[step]", 1, &[]);
}

/// Memory does not grow with the number of spans.
fn many() {
    let make = || (0..MANY).for_each(|index| trace_span!("brief", index).in_scope(|| ()));
    make();
    let before = allocated_mb();
    make();
    let growth = allocated_mb() - before;
    println!("grew by {growth:.2} MB");
    assert!(growth < 1.0);
}

fn check_many(run: &Run) {
    run.equal("calls", run.row("brief").calls, 2 * MANY);
}

fn off() {
    assert!(info_span!("unwanted").is_disabled());
}

fn levels() {
    steps(|lane| {
        let _outer = info_span!("outer").entered();
        let _detail = trace_span!("detail").entered();
        lane.spin(MS);
        info_span!("inner").in_scope(|| lane.spin(MS));
    });
}
