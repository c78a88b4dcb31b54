//! Programs that fork before CUDA starts, and use it in the child.

use super::around;
use crate::cases::exits::in_fork;
use crate::host::{Gpu, MS, hidden};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let check = |run: &Run| {
        run.measures("hidden[serve]", 5, MS, Slack::QueueEmpty);
        run.expect(run.row("hidden[serve]").busy_ns.is_some(), "records");
    };
    suite.add("harmless/fork/daemon", daemon, check);
    suite.add("harmless/fork/server", server, check);
    suite.add("harmless/fork/after-a-timed-call", after_a_timed_call, check);
}

fn serve() {
    let lane = Gpu::open().lane();
    (0..5).for_each(|_| hidden("serve", &lane, MS));
    lane.sync();
}

/// The runner reads stderr to its end, so it waits for the grandchild.
fn daemon() {
    for _ in 0..2 {
        // SAFETY: the parent ends at once, and an alarm ends the child if it hangs.
        unsafe {
            if libc::fork() != 0 {
                libc::_exit(0);
            }
            libc::setsid();
            libc::alarm(20);
        }
    }
    serve();
}

/// The workers end with no summary, so they check their own figures. Then the parent serves too.
fn server() {
    for _ in 0..2 {
        let status = in_fork(|| {
            serve();
            let report = gpu_timed::report();
            let row = report.functions.iter().find(|row| row.name.ends_with("hidden"));
            let row = row.expect("the child is timed");
            assert_eq!((row.samples, row.busy_ns.is_some()), (5, true));
        });
        assert_eq!(status, 99 << 8);
    }
    serve();
}

/// The child is not timed, and its GPU work must run all the same.
fn after_a_timed_call() {
    around("configure", || ());
    assert_eq!(in_fork(serve), 99 << 8);
    serve();
}
