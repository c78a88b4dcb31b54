//! Signals that end a process, with and without handlers of the host's own.

use gpu_timed::report::Reason;
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
use tokio::signal::unix::{SignalKind, signal};

use super::exits::{check_work, work};
use crate::host::process::{die_of, send, set_action};
use crate::host::{FOR_EVER, Lane, MS, US, hidden, named, pause};
use crate::runner::Ending::Signal;
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    suite.add("signals/to-a-new-child", kill_new_children, check_work);
    suite
        .add("signals/abort-beside-a-timer", abort_beside_a_timer, check_work)
        .ends(Signal(libc::SIGABRT));
    let overflow = || {
        let _lane = work();
        overflow_the_stack();
    };
    suite.add("signals/stack-overflow", overflow, check_work).ends(Signal(libc::SIGABRT));
    for (name, number) in [
        ("sigint", SIGINT),
        ("sigterm", SIGTERM),
        ("sighup", SIGHUP),
        ("sigquit", SIGQUIT),
        ("sigxcpu", SIGXCPU),
    ] {
        let program = move || {
            // `nohup` and a shell's background jobs start with some of them ignored.
            set_action(number, libc::SIG_DFL);
            let _lane = work();
            die_of(number);
        };
        let scenario = suite.add(format!("signals/{name}"), program, check_work);
        scenario.also_unwatched().ends(Signal(number));
    }
    let scenario = suite.add("signals/while-launching", launching, check_work);
    scenario.also_unwatched().ends(Signal(SIGINT));
    let scenario = suite.add("signals/while-waiting", waiting, check_waiting);
    scenario.ends(Signal(SIGTERM)).alone().with_unfinished();

    for (name, listen) in
        [("tokio", with_tokio as fn() -> Wait), ("ctrlc", with_ctrlc), ("ignored", ignoring)]
    {
        let before = move || {
            let wait = listen();
            shut_down(&work(), wait);
        };
        suite.add(format!("signals/{name}-before"), before, check_shutdown);
        let after = move || shut_down(&work(), listen());
        suite.add(format!("signals/{name}-after"), after, check_shutdown);
    }

    let nohup = || {
        set_action(SIGHUP, libc::SIG_IGN);
        let lane = work();
        send(SIGHUP);
        shut_down(&lane, ignoring());
    };
    suite.add("signals/nohup", nohup, check_shutdown);

    let program = || {
        let _lane = work();
        die_of(SIGTERM);
    };
    let check = |run: &Run| run.equal("files", run.files().len(), 0);
    let scenario = suite.add("signals/left-alone", program, check);
    scenario.env("GPU_TIMED_SIGNALS", "No ").simulated();
    scenario.ends(Signal(SIGTERM)).summaries(0).without_report();
}

/// The signal interrupts a thread that is in the runtime or the driver.
fn launching() {
    let lane = work();
    lane.sync();
    std::thread::spawn(|| {
        pause(30 * MS);
        send(SIGINT);
    });
    loop {
        (0..500).for_each(|_| hidden("busy", &lane, US));
        lane.sync();
    }
}

fn waiting() {
    let lane = work();
    named("hung", &lane, FOR_EVER);
    std::thread::spawn(|| {
        pause(100 * MS);
        send(SIGTERM);
    });
    lane.sync();
}

fn check_waiting(run: &Run) {
    check_work(run);
    run.counts("named[hung]", 0, &[(Reason::Unfinished, 1)]);
}

/// Waits until the host's handler has seen SIGINT.
type Wait = Box<dyn FnOnce()>;

fn with_tokio() -> Wait {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_io().build().unwrap();
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()).unwrap() });
    Box::new(move || runtime.block_on(interrupts.recv()).unwrap())
}

fn with_ctrlc() -> Wait {
    let (sender, interrupts) = std::sync::mpsc::channel();
    ctrlc::set_handler(move || sender.send(()).unwrap()).unwrap();
    Box::new(move || interrupts.recv().unwrap())
}

fn ignoring() -> Wait {
    set_action(SIGINT, libc::SIG_IGN);
    Box::new(|| {})
}

fn shut_down(lane: &Lane, wait: Wait) {
    send(SIGINT);
    wait();
    // Long enough for a wrong summary and a wrong death.
    pause(300 * MS);
    named("shutdown", lane, MS);
}

fn check_shutdown(run: &Run) {
    check_work(run);
    run.measures("named[shutdown]", 1, MS, Slack::QueueEmpty);
}

/// The signal may arrive before the child has run any code of its own.
fn kill_new_children() {
    let _lane = work();
    for _ in 0..5 {
        let mut status = 0;
        // SAFETY: the child only sleeps and ends.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::sleep(5);
                libc::_exit(0);
            }
            libc::kill(child, SIGTERM);
            libc::waitpid(child, &raw mut status, 0);
        }
        assert_eq!(status, SIGTERM, "how the child ended");
    }
}

fn abort_beside_a_timer() {
    extern "C" fn tick(_: i32) {}
    let _lane = work();
    set_action(libc::SIGALRM, tick as extern "C" fn(i32) as usize);
    let period = libc::timeval { tv_sec: 0, tv_usec: 2000 };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: the timer is valid.
    unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_REAL, &raw const timer, 0) };
    std::process::abort();
}

#[expect(unconditional_recursion)]
fn overflow_the_stack() -> u64 {
    std::hint::black_box(overflow_the_stack()) + 1
}
