//! The simulator's own alarms, which the other scenarios rely on, and safe code that must raise none.

use std::ffi::c_void;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};

use cudarc::driver::{result, sys};
use gpu_timed::report::Reason;
use gpu_timed::{gpu_timed, scope, use_stream};

use super::exits::in_fork;
use crate::host::process::keep_doing;
use crate::host::{Gpu, Lane, US, cupti, current_context, hidden, on_threads};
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
    for (name, program) in [
        ("forgotten-declaration", forgotten_declaration as fn()),
        ("forgotten-scope", forgotten_scope),
        ("boxed-borrow", boxed_borrow),
    ] {
        let scenario = suite.add(format!("freed-stream/{name}"), program, |run| {
            if run.is_watched {
                run.counts("hidden[after]", ROUNDS, &[]);
            } else {
                run.counts("hidden[after]", 0, &[(Reason::NoStream, ROUNDS)]);
            }
        });
        scenario.with_notes().also_unwatched();
        // This CUPTI gives no records, so watched calls depend on events too.
        let check = |run: &Run| run.equal("calls", run.row("hidden[after]").calls, ROUNDS);
        let scenario = suite.add(format!("freed-stream/{name}/no-records"), program, check);
        scenario.simulated().with_notes().env("GPU_SIM_CUPTI_VERSION", "130000");
    }
    // The threads share a stream, on which calls that are only counted leave work with no record.
    suite
        .add("errno/driver", keeps_errno, |_| {})
        .with_lower_bounds()
        .with_notes()
        .also_unwatched();
    // Unwatched, it is the first call that looks for the driver.
    suite.add("errno/no-driver", || check_errno(None), |_| {}).host_only().also_unwatched();
    suite.add("errno/contended", errno_among_threads, |_| {}).host_only();
}

/// Enough for a watched call to settle on its stream, and so get events.
const ROUNDS: u64 = 40;

fn forgotten_declaration() {
    let gpu = Gpu::open();
    let (freed, kept) = (gpu.lane(), gpu.lane());
    std::mem::forget(use_stream(&&*freed.stream));
    work_before_and_after_drop(freed, &kept);
}

fn forgotten_scope() {
    let gpu = Gpu::open();
    let (freed, kept) = (gpu.lane(), gpu.lane());
    std::mem::forget(scope!("forgotten", stream = &*freed.stream));
    work_before_and_after_drop(freed, &kept);
}

/// The box hides the borrow from the guard, so the stream may go first.
fn boxed_borrow() {
    let gpu = Gpu::open();
    let (freed, kept) = (gpu.lane(), gpu.lane());
    let mut freed = Some(freed);
    for round in 1..=ROUNDS {
        let lane = freed.as_ref().unwrap();
        let _scope = scope!("boxed", stream = Box::new(&*lane.stream));
        lane.spin(10 * US);
        lane.sync();
        if round == ROUNDS {
            work_before_and_after_drop(freed.take().unwrap(), &kept);
        }
    }
}

fn work_before_and_after_drop(freed: Lane, kept: &Lane) {
    let work = |label, lane: &Lane| {
        (0..ROUNDS).for_each(|_| hidden(label, lane, 10 * US));
        lane.sync();
    };
    work("before", &freed);
    let stream = Arc::downgrade(&freed.stream);
    drop(freed);
    assert_eq!(stream.strong_count(), 0, "the stream is destroyed");
    work("after", kept);
}

const BEFORE: i32 = libc::EDOM;
const AFTER: i32 = libc::EILSEQ;

fn swap_errno(new: i32) -> i32 {
    // SAFETY: it is this thread's own.
    unsafe { libc::__errno_location().replace(new) }
}

/// `call` is a timed function whose body is [`sets_errno`].
fn around_call(call: impl FnOnce()) {
    swap_errno(BEFORE);
    call();
    assert_eq!(swap_errno(0), AFTER, "errno at the end of a call");
}

fn sets_errno(lane: Option<&Lane>) {
    assert_eq!(swap_errno(0), BEFORE, "errno at the start of a call");
    lane.inspect(|lane| lane.idle());
    swap_errno(AFTER);
}

fn keeps_errno() {
    let lane = Gpu::open().lane();
    check_errno(Some(&lane));
    lane.sync();
}

/// Covers the first call of the process and of a thread, and enough calls to fill a thread's log.
fn check_errno(lane: Option<&Lane>) {
    #[gpu_timed(stream = lane.map(|lane| &lane.stream), label = "plain")]
    fn plain(lane: Option<&Lane>) {
        sets_errno(lane);
    }
    #[gpu_timed(sample = 8)]
    fn sampled(lane: Option<&Lane>) {
        sets_errno(lane);
    }
    #[gpu_timed]
    async fn later(lane: Option<&Lane>) {
        std::future::ready(()).await;
        sets_errno(lane);
    }
    fn polled(lane: Option<&Lane>) {
        assert!(pin!(later(lane)).poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }

    let check = |lane, rounds| {
        for call in [plain, sampled, polled] {
            (0..rounds).for_each(|_| around_call(|| call(lane)));
        }
    };
    check(lane, 100);
    on_threads(4, |_| {
        check(lane, 100);
        check(None, 20_000);
    });
}

/// Waiting for a lock can set `errno`. A label past the limit takes the tree's lock at every call,
/// and so does a scope that outlasts its caller.
fn errno_among_threads() {
    #[gpu_timed(label = label)]
    fn labelled(label: u32) {
        sets_errno(None);
    }

    on_threads(8, |_| {
        for label in 0..30_000 {
            around_call(|| labelled(label));
            let (first, _second) = (scope!("first"), scope!("second"));
            swap_errno(AFTER);
            drop(first);
            assert_eq!(swap_errno(0), AFTER, "errno at the end of a scope that is not innermost");
        }
    });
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
