//! The simulator's own alarms, which the other scenarios rely on.

use std::ffi::c_void;

use cudarc::driver::{result, sys};

use super::exits::in_fork;
use crate::host::{Gpu, current_context};
use crate::runner::{Ending, Run, Suite};

pub fn add(suite: &mut Suite) {
    let aborts = Ending::Signal(libc::SIGABRT);
    for (name, program, ending, alarm) in [
        ("stale-event", stale_event as fn(), aborts, "stale handle"),
        ("callback", callback, aborts, "from a CUPTI callback"),
        ("host-function", host_function, aborts, "from a host function"),
        ("fork", fork, Ending::Exit(0), "in a forked child"),
    ] {
        let check = move |run: &Run| run.says(alarm);
        let scenario = suite.add(format!("misuse/{name}"), program, check);
        scenario.simulated().ends(ending).summaries(0).without_report();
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
    type Callback = extern "C" fn(usize, u32, u32, *const c_void);
    const DRIVER_API: u32 = 1;
    const LAUNCH_KERNEL: u32 = 307;
    extern "C" fn calls_cuda(_user: usize, _domain: u32, _id: u32, _data: *const c_void) {
        current_context();
    }
    // SAFETY: the simulated driver is also CUPTI, and these are the functions' types.
    unsafe {
        let (cupti, mut subscriber) = (sys::culib(), 0);
        let subscribe =
            cupti.get::<extern "C" fn(&mut usize, Callback, usize) -> u32>(b"cuptiSubscribe");
        let enable =
            cupti.get::<extern "C" fn(u32, usize, u32, u32) -> u32>(b"cuptiEnableCallback");
        subscribe.unwrap()(&mut subscriber, calls_cuda, 0);
        enable.unwrap()(1, subscriber, DRIVER_API, LAUNCH_KERNEL);
    }
    Gpu::open();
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
