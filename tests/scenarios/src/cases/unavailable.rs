//! Machines where the driver or CUPTI is missing or unfit.

use cudarc::driver::CudaContext;
use gpu_timed::report::{Reason, Topic};
use gpu_timed::{RawStream, gpu_timed};

use crate::host::{Gpu, MS, hidden, named};
use crate::runner::{Driver, Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let scenario = suite.add("unavailable/no-driver", on_the_cpu, check_on_the_cpu);
    scenario.also_unwatched().host_only();
    for (name, knob, value) in
        [("stub", "GPU_SIM_STUB", "1"), ("no-device", "GPU_SIM_DEVICES", "0")]
    {
        let program = || {
            assert!(CudaContext::new(0).is_err());
            on_the_cpu();
        };
        let scenario = suite.add(format!("unavailable/{name}"), program, check_on_the_cpu);
        scenario.env(knob, value).also_unwatched().simulated().with_notes();
    }
    let scenario = suite.add("unavailable/symbol", on_the_gpu, check_no_symbol);
    scenario.driver(Driver::Lacking(&["cuCtxGetId"])).with_notes();
    let optional = Driver::Lacking(&["cuEventElapsedTime_v2", "cuCtxRecordEvent"]);
    let scenario = suite.add("unavailable/optional-symbols", on_the_gpu, check_all_timed);
    scenario.driver(optional);

    for (name, variable, value, cause) in [
        ("missing", "GPU_TIMED_CUPTI", "gone/libcupti.so", "gone/libcupti.so"),
        ("too-old", "GPU_SIM_CUPTI_VERSION", "17", "old"),
        ("taken", "GPU_SIM_CUPTI_TAKEN", "1", "Nsight"),
    ] {
        let check = move |run: &Run| check_unwatched(run, cause);
        let scenario = suite.add(format!("unavailable/cupti-{name}"), on_the_gpu, check);
        scenario.env(variable, value).simulated().with_notes();
    }
    let check = |run: &Run| check_unwatched(run, "cuptiActivityFlushAll");
    let scenario = suite.add("unavailable/cupti-symbol", on_the_gpu, check);
    scenario.driver(Driver::Lacking(&["cuptiActivityFlushAll"])).with_notes();
}

#[gpu_timed]
fn double(value: u32) -> u32 {
    add_one(value) * 2 - 2
}

#[gpu_timed(stream = RawStream::LEGACY)]
fn add_one(value: u32) -> u32 {
    value + 1
}

fn on_the_cpu() {
    assert_eq!([1, 2, 3].map(double), [2, 4, 6]);
}

fn check_on_the_cpu(run: &Run) {
    run.has_host_time_only("double", 3, Reason::NoDriver);
    run.has_host_time_only("add_one", 3, Reason::NoDriver);
    run.equal("notes", run.topics(), vec![Topic::Driver]);
    run.expect(!run.has_said("gpu total"), "no GPU column");
}

fn on_the_gpu() {
    let lane = Gpu::open().lane();
    for _ in 0..5 {
        named("step", &lane, MS);
        hidden("step", &lane, MS);
    }
}

fn check_no_symbol(run: &Run) {
    run.has_host_time_only("named[step]", 5, Reason::NoDriver);
    run.equal("notes", run.topics(), vec![Topic::Driver]);
    run.says("cuCtxGetId");
}

fn check_all_timed(run: &Run) {
    run.measures("named[step]", 5, MS, Slack::QueueEmpty);
    run.measures("hidden[step]", 5, MS, Slack::QueueEmpty);
}

fn check_unwatched(run: &Run, cause: &str) {
    run.measures("named[step]", 5, MS, Slack::QueueEmpty);
    run.has_host_time_only("hidden[step]", 5, Reason::NoStream);
    run.equal("notes", run.topics(), vec![Topic::Watching]);
    let names_it = run.report.notes.iter().any(|note| note.text.contains(cause));
    run.expect(names_it, &format!("the note to say {cause:?}"));
}
