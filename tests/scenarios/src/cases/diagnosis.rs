//! The summary names what makes a program slow, and says nothing of the kind once that is mended.

use std::time::Instant;

use cudarc::driver::result;
use gpu_timed::report::Quantity;

use crate::host::pool::Wait;
use crate::host::{MS, Rig, US, call, hidden, pause, simulator};
use crate::runner::{Run, Slack, Suite};

const STEPS: u64 = 60;
const BLOCK: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Problem {
    Sync,
    Untimed,
    Leak,
    Cold,
    Drift,
}

/// Each with how its note begins, and what else that says.
const PROBLEMS: [(&str, Problem, &str, &str); 5] = [
    ("a-needless-sync", Problem::Sync, "syncs leave the GPU idle:", "idle: call [log] (~"),
    (
        "an-untimed-kernel",
        Problem::Untimed,
        "not covered:",
        "most of all spin. It comes from thread",
    ),
    ("a-leak", Problem::Leak, "memory piles up", "from call [compute] (2.00 MB a call)"),
    ("a-cold-start", Problem::Cold, "slow first calls", "set `warmup = 2`"),
    ("a-drift", Problem::Drift, "drifted during the run:", "run: call [compute] (from"),
];

pub fn add(suite: &mut Suite) {
    let planted = PROBLEMS.map(|(name, problem, ..)| (name, Some(problem)));
    for (name, planted) in planted.into_iter().chain([("mended", None)]) {
        let check = move |run: &Run| {
            for (_, problem, note, detail) in PROBLEMS {
                if planted == Some(problem) {
                    run.says(note);
                    run.says(detail);
                } else {
                    run.is_silent_on(note);
                }
            }
            let row = run.row("call[compute]");
            let kernels = row.estimated_kernels.first().map(|kernel| kernel.total_ns);
            run.expect(kernels <= row.gpu_ns.map(|gpu| gpu.total), "kernels within the total");
        };
        let scenario = suite.add(format!("diagnosis/{name}"), move || train(planted), check);
        scenario.alone().with_lower_bounds();
    }
    suite.add("diagnosis/waits", waits, check_waits).alone();
    suite.add("diagnosis/kernels", kernels, check_kernels).alone();
    suite.add("diagnosis/memory", memory, check_memory);
    let check = |run: &Run| run.says("memory: at least 120 MB");
    suite.add("diagnosis/memory-in-a-graph", memory_in_a_graph, check);
    suite.add("diagnosis/pools-past-the-budget", pools_past_the_budget, check_pools).alone();
    suite.add("diagnosis/a-slow-end-past-the-budget", slow_end, check_slow_end).alone();
}

fn train(problem: Option<Problem>) {
    let (rig, has) = (Rig::open(), |kind| problem == Some(kind));
    for step in 0..STEPS {
        call("step", || {
            call("compute", || {
                let stream = rig.main.bind();
                // SAFETY: the stream is alive, and the block is never used.
                unsafe {
                    let block = result::malloc_async(stream, BLOCK).unwrap();
                    (!has(Problem::Leak)).then(|| result::free_async(block, stream).unwrap());
                }
                let cold = if has(Problem::Cold) && step < 2 { 100 * MS } else { 0 };
                rig.main
                    .spin(8 * MS + cold + if has(Problem::Drift) { step * 100 * US } else { 0 });
            });
            call("log", || _ = has(Problem::Sync).then(|| rig.main.sync()));
            pause(2 * MS);
        });
        has(Problem::Untimed).then(|| rig.main.spin(4 * MS));
    }
    rig.gpu.sync();
}

/// Each way of waiting comes behind a kernel, and a wall clock around it is the truth.
fn waits() {
    let rig = Rig::open();
    let cell = rig.gpu.allocate(8);
    // SAFETY: the block is never used.
    let free = || unsafe { result::free_sync(rig.gpu.allocate(8)).unwrap() };
    let ways: [(&str, &dyn Fn()); 4] = [
        ("stream", &|| rig.main.sync()),
        ("context", &|| rig.gpu.sync()),
        ("read", &|| _ = rig.main.read(cell)),
        ("free", &free),
    ];
    for (label, wait) in ways {
        let mut truth = 0;
        for step in 0..10 {
            call(label, || {
                rig.main.spin(10 * MS);
                if step % 2 == 1 {
                    let (start, simulated) = (Instant::now(), simulator::now());
                    wait();
                    let simulated = simulator::now() - simulated;
                    truth +=
                        if simulated > 0 { simulated } else { start.elapsed().as_nanos() as u64 };
                }
            });
            rig.gpu.sync();
        }
        let report = gpu_timed::report();
        let row = report.functions.iter().find(|row| row.label.as_deref() == Some(label)).unwrap();
        let read = row.wait_ns.as_ref().expect("a wait").total.0;
        println!("{label} {:.3} of the truth", read as f64 / truth as f64);
        assert!(read.abs_diff(truth) < truth / 20, "{label}: {read} ns for {truth}");
    }
    hidden("never", &rig.main, MS);
}

fn check_waits(run: &Run) {
    for name in ["call[stream]", "call[context]", "call[read]", "call[free]"] {
        let row = run.row(name);
        run.equal(name, row.mean(Quantity::SyncsPerCall), Some(0.5));
        run.equal(name, row.wait_ns.map(|wait| (wait.count, wait.min.0)), Some((10, 0)));
    }
    run.equal("the wait of one that never waits", run.row("hidden[never]").wait_ns, None);
    run.says("in 0.5 syncs a call");
}

fn kernels() {
    static SOURCE: [u8; 4096] = [0; 4096];
    let rig = Rig::open();
    let block = rig.gpu.allocate(SOURCE.len());
    rig.repeat(STEPS, || {
        hidden("heavy", &rig.main, 3 * MS);
        call("helped", || rig.delegate(Wait::Futex, || rig.main.spin(MS)));
        rig.main.sync();
        call("slow", || {
            rig.main.upload(block, &SOURCE);
            pause(MS);
            (0..3).for_each(|_| rig.main.spin(20 * US));
        });
    });
}

fn check_kernels(run: &Run) {
    run.says("ms: spin in hidden [heavy] kernel: ~2");
    run.says("ms: spin in call [helped]");
    run.says("It has 4 launches a call, 4.10 kB copied a call and 2");
    run.is_silent_on("not covered");
    run.measures("hidden[heavy]", STEPS, 3 * MS, Slack::QueueEmpty);
    let estimate = run.row("hidden[heavy]").estimated_kernels.pop().unwrap_or_default();
    run.equal("kernels", estimate.calls, STEPS);
    run.expect(estimate.total_ns.0.abs_diff(STEPS * 3 * MS) < 2 * MS, "an estimate of 180 ms");
}

fn memory() {
    let rig = Rig::open();
    let blocks: Vec<_> = (0..3).map(|_| rig.gpu.allocate(10 * BLOCK)).collect();
    // SAFETY: the blocks are never used.
    let free = |block| unsafe { result::free_sync(block).unwrap() };
    for _ in 0..2 {
        call("outer", || call("scratch", || free(rig.gpu.allocate(30 * BLOCK))));
    }
    blocks.into_iter().for_each(free);
    call("helped", || {
        rig.main.spin(US);
        rig.delegate(Wait::Futex, || {
            rig.main.spin(US);
            rig.gpu.allocate(5 * BLOCK);
        });
    });
}

fn check_memory(run: &Run) {
    let allocated =
        ["call[outer]", "call[scratch]", "call[helped]"].map(|name| run.row(name).allocated_bytes);
    run.equal("allocated", allocated, [0, 60 * BLOCK as u64, 5 * BLOCK as u64]);
    run.says(
        "memory: 120 MB from the driver at the peak; most was allocated by call [scratch] (120 MB",
    );
}

fn memory_in_a_graph() {
    let rig = Rig::open();
    rig.gpu.allocate(60 * BLOCK);
    let graph = rig.main.capture(|| {
        let stream = rig.main.bind();
        // SAFETY: the stream is alive, and the block is never used.
        unsafe {
            result::free_async(result::malloc_async(stream, BLOCK).unwrap(), stream).unwrap();
        }
        hidden("layer", &rig.main, MS);
    });
    rig.main.replay(&graph, 3);
}

const HOT_CALLS: u64 = 30_000;

fn pools_past_the_budget() {
    let rig = Rig::open();
    for _ in 0..HOT_CALLS {
        call("hot", || {
            let stream = rig.main.bind();
            // SAFETY: the stream is alive, and the block is never used.
            unsafe {
                result::free_async(result::malloc_async(stream, 1000).unwrap(), stream).unwrap();
            }
            rig.main.spin(2 * US);
        });
    }
    rig.gpu.sync();
}

fn check_pools(run: &Run) {
    let row = run.row("call[hot]");
    run.expect(row.samples < HOT_CALLS / 2, "sampling");
    run.show(format!("allocated {}", row.allocated_bytes));
    run.expect(
        row.allocated_bytes.abs_diff(HOT_CALLS * 1000) < HOT_CALLS * 30,
        "an estimate of 30 MB",
    );
    run.equal("kept", row.kept_bytes_per_call, 0);
}

/// After a hot start, the same function is slow and leaks.
fn slow_end() {
    let rig = Rig::open();
    for _ in 0..HOT_CALLS {
        hidden("phases", &rig.main, 2 * US);
    }
    for _ in 0..200 {
        hidden("phases", &rig.main, 2 * MS);
        // SAFETY: the stream is alive, and the block is never used.
        call("leak", || unsafe { _ = result::malloc_async(rig.main.bind(), BLOCK / 10).unwrap() });
        rig.main.sync();
    }
}

fn check_slow_end(run: &Run) {
    let gpu = run.row("hidden[phases]").gpu_ns;
    let total = gpu.map_or(0, |gpu| gpu.total.0 + gpu.passed_over.0);
    run.show(format!("estimate {} ms", total / MS));
    run.expect(total > 400 * MS, "the slow calls to be in the total");
    run.says("memory piles up from call [leak] (200 kB a call)");
}
