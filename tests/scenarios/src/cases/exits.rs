//! However the program ends, there is one summary and the exit status is its own.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::exit;
use std::sync::OnceLock;

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::process::{die_of, keep_doing, send, set_action};
use crate::host::{FOR_EVER, Gpu, Lane, MS, US, hidden, named, named_idle, pause};
use crate::runner::Ending::{Exit, Signal};
use crate::runner::{Ending, Run, Slack, Suite, built_library};

/// How a panic that nothing catches ends this build.
const PANIC: Ending = if cfg!(panic = "abort") { Signal(libc::SIGABRT) } else { Exit(101) };

pub fn add(suite: &mut Suite) {
    let scenario = suite.add("exits/hung-kernel/default-wait", hung, check_hung);
    scenario.ends(Exit(1)).simulated().with_unfinished();
    let scenario = suite.add("exits/hung-kernel", hung, check_hung);
    scenario.also_unwatched().ends(Exit(1)).alone().env("GPU_TIMED_EXIT_WAIT", "200ms");
    scenario.with_unfinished();
    let scenario = suite.add("exits/slow-progress", slow, check_slow);
    scenario.also_unwatched().simulated().env("GPU_TIMED_EXIT_WAIT", "400ms");

    let scenario = suite.add("exits/inside-a-call", || exits(&work()), check_inside);
    scenario.also_unwatched().ends(Exit(3));
    let scenario = suite.add("exits/threads", threads, check_work);
    scenario.also_unwatched().ends(Exit(4));
    // The main thread launches too, in no call, as it sets each of them up.
    let scenario = suite.add("exits/busy-threads", busy_threads, check_work);
    scenario.also_unwatched().simulated().with_lower_bounds();
    let scenario = suite.add("exits/panic", || panics(&work()), check_panic);
    scenario.also_unwatched().ends(PANIC);
    let scenario = suite.add("exits/panic-cannot-unwind", || cannot_unwind(), check_work);
    scenario.ends(Signal(libc::SIGABRT));
    if cfg!(panic = "unwind") {
        suite.add("exits/panic-caught", caught, check_caught);
    }
    let check = |run: &Run| {
        run.says("no timed function was called");
        run.says("never called: ");
    };
    suite.add("exits/no-timed-call", || {}, check).host_only().summaries(0).without_report();
    suite.add("exits/fork", forks, check_work).also_unwatched();

    let scenario = suite.add("exits/plugin", plugin, check_plugin);
    scenario.env("GPU_TIMED_WATCH", "0").env(PLUGIN_WATCHES, "1");
    suite.add("exits/plugin/unwatched", plugin, check_plugin).env("GPU_TIMED_WATCH", "0");
    let program = || {
        plugin();
        die_of(libc::SIGTERM);
    };
    let scenario = suite.add("exits/plugin-then-signal", program, check_plugin);
    scenario.ends(Signal(libc::SIGTERM)).env("GPU_TIMED_WATCH", "0").env(PLUGIN_WATCHES, "1");

    for (name, program) in [("closed", closed_stderr as fn()), ("broken", broken_stderr)] {
        let scenario = suite.add(format!("exits/stderr-{name}"), program, check_work);
        scenario.ends(Exit(5)).summaries(0).simulated();
    }
    let scenario = suite.add("exits/missing-folder", || drop(work()), check_missing);
    scenario.simulated().env("GPU_TIMED_OUTPUT", "gone/a.json,report.json");
    let scenario = suite.add("exits/disk-full", disk_full, check_disk_full);
    scenario.simulated().without_report();
}

/// Three timed calls, which are still running when it returns.
pub fn work() -> Lane {
    let lane = Gpu::open().lane();
    (0..3).for_each(|_| named("work", &lane, 20 * MS));
    lane
}

pub fn check_work(run: &Run) {
    run.measures("named[work]", 3, 20 * MS, Slack::QueueEmpty);
}

fn hung() {
    let lane = work();
    named("hung", &lane, FOR_EVER);
    exit(1);
}

fn check_hung(run: &Run) {
    check_work(run);
    run.counts("named[hung]", 0, &[(Reason::Unfinished, 1)]);
}

fn slow() {
    let lane = Gpu::open().lane();
    (0..12).for_each(|_| named("slow", &lane, 100 * MS));
    exit(0);
}

fn check_slow(run: &Run) {
    run.measures("named[slow]", 12, 100 * MS, Slack::QueueEmpty);
}

#[gpu_timed(stream = lane.stream)]
fn exits(lane: &Lane) {
    hidden("inside", lane, MS);
    exit(3);
}

fn check_inside(run: &Run) {
    check_work(run);
    run.counts("exits", 0, &[(Reason::StillRunning, 1)]);
    run.measures("hidden[inside]", 1, MS, Slack::QueueEmpty);
}

/// One thread has ended, one is parked, and a third calls `exit`.
fn threads() {
    let lane = Gpu::open().lane();
    let call = || named("work", &lane, 20 * MS);
    std::thread::scope(|scope| {
        scope.spawn(call).join().unwrap();
        call();
        scope.spawn(|| {
            call();
            exit(4)
        });
    });
}

fn busy_threads() {
    let lane = work();
    for _ in 0..3 {
        let lane = Gpu::with(lane.stream.context().clone()).lane();
        keep_doing(move || {
            (0..10).for_each(|_| hidden("busy", &lane, 50 * US));
            lane.sync();
        });
    }
    pause(20 * MS);
}

#[gpu_timed(stream = lane.stream)]
fn panics(lane: &Lane) {
    lane.spin(MS);
    panic!("the host's own message");
}

fn check_panic(run: &Run) {
    check_work(run);
    run.says("the host's own message");
    if cfg!(panic = "abort") {
        run.counts("panics", 0, &[(Reason::StillRunning, 1)]);
    } else {
        run.equal("samples", run.row("panics").samples, 1);
    }
}

extern "C" fn cannot_unwind() {
    panics(&work());
}

fn caught() {
    let lane = work();
    for _ in 0..2 {
        let payload = std::panic::catch_unwind(|| panics(&lane)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"the host's own message"));
    }
    named("later", &lane, MS);
}

fn check_caught(run: &Run) {
    run.counts("panics", 2, &[]);
    run.expect(run.paths().contains(&"named[later]".into()), "a root row");
}

/// Runs `child` in a fork, and gives its wait status.
pub fn in_fork(child: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the child ends without returning, and an alarm ends it if it deadlocks.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::alarm(15);
            child();
            libc::_exit(99);
        }
        assert_eq!(libc::waitpid(pid, &raw mut status, 0), pid);
    }
    status
}

fn forks() {
    let lane = work();
    let is_done = OnceLock::new();
    let statuses = std::thread::scope(|scope| {
        // The forks happen while this thread holds the runtime's locks.
        scope.spawn(|| {
            while is_done.get().is_none() {
                named_idle("parent", &lane);
                let _ = gpu_timed::report();
            }
        });
        let exited = [(); 10].map(|()| {
            in_fork(|| {
                named_idle("child", &lane);
                let _ = gpu_timed::report();
                gpu_timed::reset();
                exit(7);
            })
        });
        let killed = in_fork(|| {
            send(libc::SIGTERM);
            std::thread::park();
        });
        is_done.set(()).unwrap();
        (exited, killed)
    });
    assert_eq!(statuses, ([7 << 8; 10], libc::SIGTERM));
    assert!(!Path::new("report.json").exists(), "a child wrote it");
}

/// This program has its own copy of the runtime, which must leave CUPTI to the plugin's.
const PLUGIN_WATCHES: &str = "PLUGIN_WATCHES";

fn plugin() {
    static LANE: OnceLock<Lane> = OnceLock::new();
    extern "C" fn spin() {
        LANE.wait().spin(20 * MS);
    }
    if std::env::var_os(PLUGIN_WATCHES).is_some() {
        // SAFETY: no other thread runs yet.
        unsafe { std::env::remove_var("GPU_TIMED_WATCH") };
    }
    LANE.get_or_init(|| Gpu::open().legacy());
    for _ in 0..2 {
        // SAFETY: the library is this workspace's, and this is the function's type.
        unsafe {
            let path = built_library("libgpu_timed_plugin.so");
            let library = libloading::Library::new(path).unwrap();
            let step = library.get::<extern "C" fn(extern "C" fn())>(b"plugin_step");
            step.unwrap()(spin);
            library.close().unwrap();
        }
        // A callback or thread that outlived the library's code would crash now.
        spin();
        pause(30 * MS);
    }
}

fn check_plugin(run: &Run) {
    run.measures("plugin_step", 2, 20 * MS, Slack::QueueEmpty);
    run.equal("busy", run.row("plugin_step").busy_ns.is_some(), run.report.notes.is_empty());
}

fn closed_stderr() {
    let _lane = work();
    // SAFETY: nothing owns this descriptor.
    unsafe { libc::close(libc::STDERR_FILENO) };
    exit(5);
}

fn broken_stderr() {
    // As in a C or Python host. Rust's `main` ignores the signal.
    set_action(libc::SIGPIPE, libc::SIG_DFL);
    let _lane = work();
    let (_, writer) = std::io::pipe().unwrap();
    // SAFETY: nothing owns the descriptor that is replaced.
    unsafe { libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO) };
    exit(5);
}

fn check_missing(run: &Run) {
    check_work(run);
    run.says("gone/a.json");
    run.says("No such file or directory");
}

/// A limit on file size makes writes fail part of the way, as a full disk does.
fn disk_full() {
    std::fs::write("report.json", "the last report").unwrap();
    set_action(libc::SIGXFSZ, libc::SIG_IGN);
    let limit = libc::rlimit { rlim_cur: 200, rlim_max: 200 };
    // SAFETY: it only changes this process.
    unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit) };
    work();
}

fn check_disk_full(run: &Run) {
    run.says("report.json");
    run.says("File too large");
    run.equal("files", run.files().join(" "), "report.json".into());
    run.equal("the old file", run.file("report.json").as_str(), "the last report");
}
