//! What each thread knows about its own calls.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::activity::Activity;
use super::declared::Declared;
use super::frame::{Frame, GpuTiming, Timing};
use super::markers::Markers;
use super::places::Places;
use super::streams::Streams;
use super::tracer::Tracer;
use crate::collect::Outbox;
use crate::cuda::Stream;
use crate::process;
use crate::settings::settings;

thread_local! {
    /// Has no destructor, so that calls from other thread-locals' destructors are timed too.
    static STATE: RefCell<Option<ManuallyDrop<Box<Thread>>>> = const { RefCell::new(None) };
    static RETIRE: Retire = const { Retire };
}

pub(super) struct Thread {
    pub(super) id: u64,
    /// Only for the timeline.
    pub(super) name: Option<Arc<str>>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) places: Places,
    /// The calls that are running, outermost first.
    pub(super) frames: Vec<Frame>,
    /// One for each of those that is not skipped.
    pub(super) timings: Vec<Timing>,
    /// One for each of those that is timed on the GPU.
    pub(super) gpu_timings: Vec<GpuTiming>,
    pub(super) declared: Declared,
    pub(super) streams: Streams,
    pub(super) activity: Activity,
    pub(super) markers: Markers,
    pub(super) tracer: Tracer,
    pub(super) random: fastrand::Rng,
    last_serial: u64,
    /// Made after the thread's destructors ran, so it is retired as soon as it is idle.
    is_late: bool,
}

impl Thread {
    /// `None` if the state is in use, as it is when our own driver calls reach a callback.
    #[inline(always)]
    pub(super) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        // SAFETY: `STATE` has no destructor, so it lasts as long as the thread. Unlike `work`, this
        // closure is small enough for the access to be inlined.
        let state = unsafe { &*STATE.with(std::ptr::from_ref) };
        let mut state = state.try_borrow_mut().ok()?;
        let thread = state.get_or_insert_with(Self::new);
        let result = work(thread);
        if thread.is_late && thread.frames.is_empty() && thread.declared.is_empty() {
            retire(state.take());
        }
        Some(result)
    }

    #[cold]
    fn new() -> ManuallyDrop<Box<Self>> {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        let id = THREADS.fetch_add(1, Ordering::Relaxed);
        let is_late = RETIRE.try_with(|_| ()).is_err();
        let name = || {
            let thread = (!is_late).then(std::thread::current);
            thread
                .as_ref()
                .and_then(|thread| thread.name())
                .map_or_else(|| format!("thread {id}").into(), Arc::from)
        };
        let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), id);
        ManuallyDrop::new(Box::new(Self {
            id,
            name: settings().timeline.then(name),
            outbox: Outbox::open(id),
            places: Places::default(),
            frames: Vec::new(),
            timings: Vec::new(),
            gpu_timings: Vec::new(),
            declared: Declared::default(),
            streams: Streams::new(id),
            activity: Activity::default(),
            markers: Markers::default(),
            tracer: Tracer::default(),
            random: fastrand::Rng::with_seed(seed),
            last_serial: 0,
            is_late,
        }))
    }

    #[inline]
    pub(super) fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }
}

struct Retire;

impl Drop for Retire {
    fn drop(&mut self) {
        retire(STATE.with(|state| state.try_borrow_mut().ok()?.take()));
    }
}

#[cold]
fn retire(thread: Option<ManuallyDrop<Box<Thread>>>) {
    // In a forked child, the locks that this needs may be held by threads that no longer exist.
    let Some(thread) = thread.filter(|_| !process::is_forked_child()) else {
        return;
    };
    let mut thread = ManuallyDrop::into_inner(thread);
    thread.tracer.abandon(&thread.outbox, |_| true);
    thread.outbox.close();
    thread.places.hand_on();
    Stream::close_of_thread(thread.id);
    // These are left only if the process is exiting inside a call, when the host drops nothing either.
    std::mem::forget((
        std::mem::take(&mut thread.gpu_timings),
        std::mem::take(&mut thread.declared),
    ));
}
