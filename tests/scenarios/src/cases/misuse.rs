//! The simulator's own alarms, which the other scenarios rely on.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cudarc::driver::{result, sys};

use super::exits::in_fork;
use crate::host::process::keep_doing;
use crate::host::{Gpu, cupti, current_context};
use crate::runner::{Ending, Run, Suite};

pub fn add(suite: &mut Suite) {
    let aborts = Ending::Signal(libc::SIGABRT);
    for (name, program, ending, alarm) in [
        ("stale-event", stale_event as fn(), aborts, "stale handle"),
        ("callback", callback, aborts, "from a CUPTI callback"),
        ("host-function", host_function, aborts, "from a host function"),
        ("stale-node", stale_node, aborts, "stale handle"),
        ("orphan", traces_in_orphan, Ending::Exit(0), "forked with no cuptiFinalize"),
        ("capture-race", capture_race, aborts, "while a capture began or ended"),
        ("first-release", || _ = cupti::traced_nodes(), aborts, "CUPTI 13.0.0"),
        ("cooperative", cooperative, aborts, "under MPS"),
        ("fork", fork, Ending::Exit(0), "in a forked child"),
    ] {
        let check = move |run: &Run| run.says(alarm);
        let scenario = suite.add(format!("misuse/{name}"), program, check);
        scenario.simulated().ends(ending).summaries(0).without_report().env("GPU_TIMED", "off");
        scenario.environment.extend_from_slice(match name {
            "capture-race" => &[("GPU_SIM_RACE_US", "300")],
            "first-release" => &[("GPU_SIM_CUPTI_VERSION", "130000")],
            "cooperative" => &[("GPU_SIM_MPS", "1"), ("GPU_SIM_CAPABILITY", "80")],
            _ => &[],
        });
    }
}

fn stale_event() {
    let gpu = Gpu::open();
    let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).unwrap();
    drop(gpu);
    // SAFETY: the simulator checks handles before it uses them.
    let _ = unsafe { result::event::query(event) };
}

fn callback() {
    extern "C" fn calls_cuda(_user: usize, _domain: u32, _id: u32, _data: *const c_void) {
        current_context();
    }
    cupti::subscribe(calls_cuda, cupti::DRIVER_API);
    Gpu::open();
}

extern "C" fn ignore(_user: usize, _domain: u32, _id: u32, _data: *const c_void) {}

fn traces_in_orphan() {
    let trace = || {
        Gpu::open();
        cupti::trace();
    };
    cupti::subscribe(ignore, cupti::RESOURCE);
    cupti::finalize();
    assert_eq!(libc::WEXITSTATUS(in_fork(trace)), 99, "after cuptiFinalize it works");
    cupti::subscribe(ignore, cupti::RESOURCE);
    assert_eq!(libc::WTERMSIG(in_fork(trace)), libc::SIGABRT);
}

fn stale_node() {
    static NODE: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn keep(_user: usize, _domain: u32, id: u32, data: *const c_void) {
        if id == cupti::NODE_CREATED {
            // SAFETY: this id is a graph's.
            NODE.store(unsafe { cupti::graph_data(data) }.node, Relaxed);
        }
    }
    cupti::subscribe(keep, cupti::RESOURCE);
    let lane = Gpu::open().lane();
    drop(lane.capture(|| lane.idle()));
    cupti::node_id(NODE.load(Relaxed));
}

fn fork() {
    let _gpu = Gpu::open();
    assert_eq!(libc::WTERMSIG(in_fork(|| _ = current_context())), libc::SIGABRT);
}

fn host_function() {
    let lane = Gpu::open().lane();
    lane.host_function(0, || _ = current_context());
    lane.sync();
}

fn capture_race() {
    let lane = Gpu::open().lane();
    let other = lane.clone();
    keep_doing(move || _ = other.stream.record_event(None));
    for _ in 0..10_000 {
        lane.capture(|| lane.idle());
    }
}

fn cooperative() {
    let lane = Gpu::open().lane();
    cupti::trace();
    lane.spin_cooperative(0);
}
