//! A thread's state, and its one stack of open calls.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::Shared;
use super::declared::Declared;
use super::graphs::Captured;
use super::markers::Markers;
use super::neighbours::{Cover, Neighbours, Presence};
use super::outside::OutsideLaunches;
use super::places::{PlaceId, Places};
use super::streams::Streams;
use super::watch::InDriver;
use crate::clock::Tick;
use crate::cuda::{Marker, MarkerPair, Stream};
use crate::log::{CallId, Event, Writer};
use crate::os::KeepErrno;
use crate::report::Nanos;
use crate::tree::Node;

thread_local! {
    /// Has no destructor, so that calls from other thread-locals' destructors are timed too.
    static STATE: RefCell<Option<ManuallyDrop<Box<Thread>>>> = const { RefCell::new(None) };
    static RETIRE: Retire = const { Retire };
}

const CALL_BITS: u32 = 40;

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct Thread {
    pub(super) shared: &'static Shared,
    pub(super) log: Writer<MarkerPair>,
    /// Outermost first.
    pub(super) frames: Vec<Frame>,
    /// One for each frame that is timed. They are apart, so that a call that is only counted moves little.
    pub(super) timings: Vec<Timing>,
    pub(super) places: Places,
    pub(super) declared: Declared,
    pub(super) streams: Streams,
    pub(super) markers: Markers,
    pub(super) presence: Arc<Presence>,
    pub(super) neighbours: Neighbours,
    pub(super) in_driver: InDriver,
    pub(super) outside: OutsideLaunches,
    pub(super) random: fastrand::Rng,
    /// The cost and the measured calls that the budget has yet to hear of.
    pub(super) unbilled: (Nanos, u64),
    pub(super) lapses_seen: u32,
    /// Whether its calls may be for another thread's, which only the ledger can tell.
    pub(super) may_be_helping: bool,
    /// Whether it has begun a capture that has not ended.
    pub(super) is_capturing: bool,
    pub(super) has_called: bool,
    /// An executor's thread is no helper of the futures that are pending.
    pub(super) has_polled: bool,
    pub(super) logged_skips: u64,
    /// Since it last tried to turn a callback off.
    pub(super) dismissed_calls: u32,
    last_call: u64,
    /// Made after the thread's destructors ran, so it is retired as soon as it is idle.
    is_late: bool,
}

/// A call that is running on this thread, one poll of it, or this thread's work for it.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) id: CallId,
    pub(super) node: &'static Node,
    pub(super) is_warmup: bool,
    pub(super) needs: Needs,
    pub(super) role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The log has its count, and waits for no end.
    Counted,
    /// The log waits for its end.
    Logged,
    /// The same, and it is timed on the GPU.
    Timed,
}

pub(super) struct Timing {
    pub(super) place: PlaceId,
    /// What had been spent when it began.
    pub(super) spent: Nanos,
    /// The thread's launches and the help that it had got when the call began.
    pub(super) launches: u64,
    pub(super) help: u32,
    pub(super) is_watched: bool,
    pub(super) has_timestamp: bool,
    pub(super) has_lapsed: bool,
    pub(super) start: Option<Start>,
    /// Only while a capture is open.
    pub(super) captured: Option<Arc<Captured>>,
}

pub(super) struct Start {
    pub(super) stream: Arc<Stream>,
    pub(super) marker: Arc<Marker>,
    /// The stream's count of queued things.
    pub(super) queued: u64,
}

/// What a call and its callers need of the launches inside it.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    /// The number of the stream that their events are on, or zero.
    pub(super) events_on: u32,
    pub(super) tracing: Tracing,
    pub(super) is_watched: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tracing {
    #[default]
    No,
    ForBusy,
    ForGpuTime,
}

impl Thread {
    /// `None` if our own code is running, as when it calls the driver or a timed allocator.
    #[inline(always)]
    pub(crate) fn with<T>(
        shared: impl FnOnce() -> &'static Shared,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        // SAFETY: `STATE` has no destructor, so it lasts as long as the thread. Unlike `work`, this
        // closure is small enough for the access to be inlined.
        let state = unsafe { &*STATE.with(std::ptr::from_ref) };
        let mut state = state.try_borrow_mut().ok()?;
        let thread = state.get_or_insert_with(|| Self::new(shared()));
        let result = work(thread);
        if thread.is_late && thread.is_idle() {
            retire(state.take());
        }
        Some(result)
    }

    /// Runs our own code, whose calls and driver calls are not the program's.
    pub(crate) fn ignoring<T>(work: impl FnOnce() -> T) -> T {
        STATE.with(|state| {
            let _in_use = state.try_borrow_mut();
            work()
        })
    }

    pub(crate) fn is_ignored() -> bool {
        STATE.with(|state| state.try_borrow_mut().is_err())
    }

    /// For a forked child, whose one thread is not the one that the state describes.
    pub(crate) fn forget() {
        STATE.with(|state| _ = state.try_borrow_mut().map(|mut state| state.take()));
    }

    #[cold]
    fn new(shared: &'static Shared) -> ManuallyDrop<Box<Self>> {
        let _errno = KeepErrno::new();
        let presence = shared.threads.add();
        let id = presence.id;
        let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), id);
        ManuallyDrop::new(Box::new(Self {
            shared,
            log: shared.logs.open(id),
            frames: Vec::new(),
            timings: Vec::new(),
            places: Places::default(),
            declared: Declared::default(),
            streams: Streams::new(id.0),
            markers: Markers::default(),
            presence,
            neighbours: Neighbours::default(),
            in_driver: InDriver::default(),
            outside: OutsideLaunches::default(),
            random: fastrand::Rng::with_seed(seed),
            unbilled: (Nanos(0), 0),
            lapses_seen: 0,
            may_be_helping: false,
            is_capturing: false,
            has_called: false,
            has_polled: false,
            logged_skips: 0,
            dismissed_calls: 0,
            last_call: u64::from(id.0) << CALL_BITS,
            is_late: RETIRE.try_with(|_| ()).is_err(),
        }))
    }

    fn is_idle(&self) -> bool {
        self.frames.is_empty() && self.declared.is_empty() && !self.presence.is_in_driver()
    }

    #[inline]
    pub(super) fn next_id(&mut self) -> CallId {
        self.last_call += 1;
        CallId(self.last_call)
    }

    #[inline]
    pub(super) fn needs(&self) -> Needs {
        self.frames.last().map_or_else(Needs::default, |frame| frame.needs)
    }

    #[inline]
    pub(super) fn caller_is_in_warmup(&self) -> bool {
        self.frames.last().is_some_and(|caller| caller.is_warmup)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, frame: Frame) {
        #[cfg(feature = "nvtx")]
        super::ranges::push(frame.node);
        self.presence.set_cover(frame.needs.into());
        self.frames.push(frame);
    }

    /// Tells the other threads what the open calls need.
    #[inline(always)]
    pub(super) fn publish(&self) {
        self.presence.set_cover(self.frames.last().map_or(Cover::NO_CALL, |top| top.needs.into()));
    }

    /// Tells what only the ledger and the other threads need to know of a thread that makes calls.
    #[cold]
    pub(super) fn introduce(&mut self) {
        self.has_called = true;
        self.shared.threads.note_new_caller();
        if crate::settings::settings().timeline {
            let thread = (!self.is_late).then(std::thread::current);
            let name = thread.as_ref().and_then(|thread| thread.name());
            let name =
                name.map_or_else(|| format!("thread {}", self.presence.id.0).into(), Arc::from);
            self.log.write(Tick::default(), Event::ThreadName(name));
        }
    }
}

struct Retire;

impl Drop for Retire {
    fn drop(&mut self) {
        STATE.with(|state| _ = state.try_borrow_mut().map(|mut state| retire(state.take())));
    }
}

#[cold]
fn retire(thread: Option<ManuallyDrop<Box<Thread>>>) {
    let Some(mut thread) = thread.map(ManuallyDrop::into_inner) else { return };
    // These are left only if the process is exiting inside a call, when the host drops nothing either.
    std::mem::forget((std::mem::take(&mut thread.timings), std::mem::take(&mut thread.declared)));
    thread.frames.clear();
    thread.release_unneeded();
    thread.log.write(Tick::now(), Event::ThreadEnds);
    thread.shared.threads.remove(&thread.presence);
    thread.shared.streams.close_of_thread(thread.presence.id.0);
}
