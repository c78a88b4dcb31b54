//! The environment variables, as people type them.

use std::path::Path;

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::process::{die_of, status};
use crate::host::{Gpu, Lane, MS, US, hidden, named, soon, start_timing};
use crate::runner::{Ending, Run, Scenario, Slack, Suite};

const YES: [&str; 4] = ["1", "true", " ON ", "Yes"];
const NO: [&str; 4] = ["0", "False", " off ", "NO"];
const CALLS: u64 = 40;

const VARIABLES: [&str; 12] = [
    "GPU_TIMED",
    "GPU_TIMED_QUIET",
    "GPU_TIMED_KERNELS",
    "GPU_TIMED_STREAM",
    "GPU_TIMED_WARMUP",
    "GPU_TIMED_SAMPLE",
    "GPU_TIMED_INTERVAL",
    "GPU_TIMED_EXIT_WAIT",
    "GPU_TIMED_WATCH",
    "GPU_TIMED_GRAPHS",
    "GPU_TIMED_SIGNALS",
    "GPU_TIMED_OUTPUT",
];

fn with<'a>(
    suite: &'a mut Suite,
    (variable, value): (&'static str, &'static str),
    program: fn(),
    check: impl Fn(&Run) + Send + Sync + 'static,
) -> &'a mut Scenario {
    let scenario = suite.add(format!("settings/{variable}={value:?}"), program, check);
    scenario.env(variable, value).simulated()
}

pub fn add(suite: &mut Suite) {
    for (yes, no) in YES.into_iter().zip(NO) {
        let scenario = with(suite, ("GPU_TIMED", no), off, check_off);
        scenario.summaries(0).without_report();
        with(suite, ("GPU_TIMED", yes), steps, check_defaults);
        with(suite, ("GPU_TIMED_QUIET", yes), steps, check_quiet).summaries(0);
        with(suite, ("GPU_TIMED_QUIET", no), steps, check_defaults);
        with(suite, ("GPU_TIMED_KERNELS", yes), steps, check_kernels);
        with(suite, ("GPU_TIMED_WATCH", no), steps, check_unwatched).with_notes();
    }
    for (value, program) in [("legacy", steps as fn()), (" Per-Thread ", per_thread_steps)] {
        let scenario = with(suite, ("GPU_TIMED_STREAM", value), program, check_timed);
        scenario.env("GPU_TIMED_WATCH", "0");
    }
    for (value, calls) in [(" 7 ", 7), ("0", 0)] {
        with(suite, ("GPU_TIMED_WARMUP", value), steps, move |run| {
            for name in ["forward", "hidden[step]"] {
                run.equal(name, run.row(name).warmup_calls, calls);
            }
        });
    }
    with(suite, ("GPU_TIMED_SAMPLE", "1"), sampling, |run| {
        run.counts("sampled", SAMPLED_CALLS, &[]);
    });
    with(suite, ("GPU_TIMED_SAMPLE", " 40"), sampling, |run| {
        check_sampled(run, 40);
    });
    let scenario = suite.add("sampling/one-in-ten", sampling, |run| {
        check_sampled(run, 10);
    });
    scenario.also_unwatched();
    for value in ["forward", " nothing , settings::forward "] {
        with(suite, ("GPU_TIMED_FILTER", value), steps, check_filtered);
    }
    for value in ["50ms", " 0.1 S"] {
        let scenario = with(suite, ("GPU_TIMED_INTERVAL", value), killed, check_killed);
        scenario.ends(Ending::Signal(libc::SIGKILL)).summaries(0);
    }
    let outputs = ("GPU_TIMED_OUTPUT", " report.json , run-%p.TXT,");
    with(suite, outputs, steps, check_outputs);
    add_bad_values(suite);
}

fn add_bad_values(suite: &mut Suite) {
    let out_of_range = [
        ("GPU_TIMED_WARMUP", "-1"),
        ("GPU_TIMED_SAMPLE", "2.5"),
        ("GPU_TIMED_INTERVAL", "-5s"),
        ("GPU_TIMED_INTERVAL", "1e400s"),
    ];
    let nonsense = VARIABLES.map(|variable| match variable {
        "GPU_TIMED_OUTPUT" => (variable, "banana.xls,report.json"),
        _ => (variable, "banana\n\x1b[31m"),
    });
    for setting in nonsense.into_iter().chain(out_of_range) {
        with(suite, setting, steps, move |run| {
            let lines = run.stderr.lines().filter(|line| line.contains(setting.0));
            run.equal("lines that name the variable", lines.count(), 1);
            check_defaults(run);
        });
    }
    let scenario = suite.add("settings/empty", steps, |run| {
        run.expect(!run.has_said("GPU_TIMED"), "no complaint");
        check_defaults(run);
    });
    for variable in VARIABLES.into_iter().chain(["GPU_TIMED_FILTER", "GPU_TIMED_CUPTI"]) {
        scenario.env(variable, "");
    }
    scenario.env("GPU_TIMED_OUTPUT", "report.json").simulated();
}

#[gpu_timed(warmup = 2, stream = lane.stream)]
fn forward(lane: &Lane) {
    lane.spin(100 * US);
}

fn steps_on(lane: &Lane) {
    for _ in 0..CALLS {
        forward(lane);
        hidden("step", lane, 200 * US);
    }
}

fn steps() {
    steps_on(&Gpu::open().legacy());
}

fn per_thread_steps() {
    steps_on(&Gpu::open().per_thread());
}

fn check_timed(run: &Run) {
    run.measures("forward", CALLS - 2, 100 * US, Slack::QueueEmpty);
    run.measures("hidden[step]", CALLS, 200 * US, Slack::QueueEmpty);
}

fn check_defaults(run: &Run) {
    check_timed(run);
    run.equal("kernels listed", run.row("forward").kernels.len(), 0);
    run.expect(run.report.timeline.is_none(), "no timeline");
}

fn off() {
    start_timing();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains("libgpu_timed_sim"), "the driver was loaded");
    assert_eq!((status("Threads"), gpu_timed::report().functions.len()), (1, 0));
    steps();
}

fn check_off(run: &Run) {
    run.equal("stderr and files", (run.stderr.as_str(), run.files().len()), ("", 0));
}

fn check_quiet(run: &Run) {
    run.equal("stderr", run.stderr.as_str(), "");
    check_timed(run);
}

fn check_kernels(run: &Run) {
    let kernels = run.row("hidden[step]").kernels;
    let listed = kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.calls));
    run.equal("kernels", listed.collect(), vec![("spin", CALLS)]);
}

fn check_unwatched(run: &Run) {
    run.has_host_time_only("hidden[step]", CALLS, Reason::NoStream);
    run.expect(run.row("forward").busy_ns.is_none(), "no busy figure");
}

fn check_filtered(run: &Run) {
    run.measures("forward", CALLS - 2, 100 * US, Slack::QueueEmpty);
    run.expect(!run.has_row("hidden[step]"), "no row for `hidden`");
    let mut never_called = run.report.never_called.iter();
    run.expect(!never_called.any(|name| name.ends_with("::hidden")), "`hidden` to count as called");
}

const SAMPLED_CALLS: u64 = 8_000;

#[gpu_timed(sample = 10, stream = lane.stream)]
fn sampled(lane: &Lane, nanos: u64) {
    lane.spin(nanos);
}

/// A fixed stride would see only one of the two kernels.
fn sampling() {
    let lane = Gpu::open().lane();
    for call in 0..SAMPLED_CALLS {
        sampled(&lane, [10 * US, 30 * US][call as usize % 2]);
    }
}

fn check_sampled(run: &Run, one_in: u64) {
    let row = run.row("sampled");
    run.counts("sampled", row.samples, &[(Reason::SampledOut, SAMPLED_CALLS - row.samples)]);
    run.show(format!("{} samples", row.samples));
    let expected = SAMPLED_CALLS / one_in;
    run.expect(row.samples.abs_diff(expected) < expected / 2, &format!("about {expected} samples"));
    let (least, mean) = row.gpu_ns.map_or((0, 0), |gpu| (gpu.min.0, gpu.mean as u64));
    run.expect((10 * US..29 * US).contains(&least) && mean > 16 * US, "both kernels");
    run.stays_under("sampled", 35 * US);
    run.says("~");
}

fn killed() {
    let lane = Gpu::open().lane();
    for label in ["early", "late"] {
        named(label, &lane, MS);
        let is_saved = || {
            let Ok(text) = std::fs::read_to_string(Path::new("report.json")) else {
                return false;
            };
            let report: gpu_timed::Report = serde_json::from_str(&text).expect("a whole file");
            let mut rows = report.functions.iter();
            rows.any(|row| row.label.as_deref() == Some(label) && row.samples == 1)
        };
        assert!(soon(10, is_saved), "no report with {label}");
    }
    die_of(libc::SIGKILL);
}

fn check_killed(run: &Run) {
    run.measures("named[late]", 1, MS, Slack::QueueEmpty);
}

fn check_outputs(run: &Run) {
    let pid = run.report.processes.first().map_or(0, |process| process.pid);
    let text = format!("run-{pid}.TXT");
    run.equal("the saved summary", &run.file(&text), &run.stderr);
    run.equal("files", run.files(), vec!["report.json".into(), text]);
}
