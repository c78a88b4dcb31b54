//! What a thread tells the ledger.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Executable;
use crate::clock::{Interval, Moment, Tick, Timestamp};
use crate::cuda::StreamId;
use crate::cuda::cupti::{Block, Queues, WorkKind};
use crate::report::Reason;
use crate::tree::{Node, Phase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ThreadId(pub(crate) u32);

/// Names a call in the whole process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallId(pub(crate) u64);

pub(crate) struct Entry<M> {
    pub(crate) at: Tick,
    pub(crate) event: Event<M>,
}

/// With a one-byte tag, each move of an entry would straddle words and stall.
#[repr(u64)]
pub(crate) enum Event<M> {
    /// A call that is only counted. It needs no time.
    Counted(&'static Node, Reason),
    /// From now on, the thread counts here the calls of this node that sampling passes over.
    Skipping(&'static Node, Arc<AtomicU64>),
    /// A plain call begins, and with it its one part on this thread.
    Call(CallId, Opening, Begin),
    /// An async call begins. Its polls are its parts.
    Future {
        call: CallId,
        opening: Opening,
        is_skipped: bool,
    },
    Poll(CallId, Begin),
    /// Until the matching [`End`](Self::End), this thread works for a call that was shared.
    Help {
        until_end_of: CallId,
        shared: CallId,
    },
    Amounts(CallId, Amounts),
    /// For the part that ends next: its events, or why it lacks them.
    Markers(Result<M, Reason>),
    /// The call's span was exited on another thread, so the end that follows is late.
    #[cfg_attr(not(feature = "tracing"), allow(dead_code, reason = "only the layer logs it"))]
    Abandoned(CallId),
    End(CallId, End),
    /// The call has outlasted the one that it began in, and has this node now.
    Moved(CallId, &'static Node),
    /// A `Parent` of the innermost call exists from here until [`Unshared`](Self::Unshared).
    Shared(CallId),
    Unshared(CallId),
    FutureEnds {
        call: CallId,
        is_complete: bool,
        /// Whether launches went unwatched while it was pending.
        has_lapsed: bool,
    },
    /// For the launch that comes next.
    Graph(Replay),
    /// Launches have gone unwatched, until now.
    Gap,
    /// From now on, launches may.
    BudgetExceeded,
    Launch(Launch),
    /// Work went into a graph instead of running.
    Captured,
    Wait(Wait),
    /// With the node of the innermost call, which may be one that is only counted.
    Allocated(Block, Option<&'static Node>),
    /// A graph will allocate when it runs, which nothing reports.
    AllocationCaptured,
    /// By its address. This is logged before the driver can give that to another thread.
    Freed(u64),
    /// What this thread has seen of another while it worked: above zero, that one was blocked.
    Observed(ThreadId, i8),
    /// Only for the timeline, and for work outside the timed calls.
    ThreadName(Arc<str>),
    ThreadEnds,
}

#[derive(Clone, Copy)]
pub(crate) struct Opening {
    /// Its place as far as its own thread knows.
    pub(crate) node: &'static Node,
    pub(crate) phase: Phase,
    /// Its direct caller is the same node, whose time already includes it.
    pub(crate) is_recursive: bool,
    /// How many calls it stands for.
    pub(crate) weight: u32,
}

impl Opening {
    pub(crate) fn skipped(node: &'static Node) -> Self {
        Self { node, phase: Phase::default(), is_recursive: false, weight: 1 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Begin {
    pub(crate) method: Method,
    /// The stream that is named for it, or that its events are on.
    pub(crate) stream: Option<StreamId>,
    pub(crate) timestamp: Timestamp,
    /// Nanoseconds spent on its start marker, which its host time leaves out.
    pub(crate) lead: u32,
}

impl Begin {
    pub(crate) const SKIPPED: Self = Self {
        method: Method::Unmeasured(Reason::SampledOut),
        stream: None,
        timestamp: Timestamp::UNREAD,
        lead: 0,
    };
}

/// How a part is timed on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Events,
    /// Events, with activity records for `busy`.
    TracedEvents,
    /// Events, with nothing to check that they enclose its work.
    UnwatchedEvents,
    Records,
    Unmeasured(Reason),
}

#[derive(Clone, Copy)]
pub(crate) struct End {
    pub(crate) timestamp: Timestamp,
    /// No other thread can have worked for it.
    pub(crate) was_alone: bool,
    /// CUPTI stopped reporting while it ran.
    pub(crate) was_cut_off: bool,
    /// Set if its later launches went unwatched, to spare the budget.
    pub(crate) lapse: Option<Lapse>,
}

/// The state of a call's last known stream when it returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lapse {
    Idle,
    MaybeBusy,
}

/// The launch of a graph.
pub(crate) struct Replay {
    pub(crate) graph: Arc<Executable>,
    /// The node of the call that launches it.
    pub(crate) launcher: Option<&'static Node>,
    /// How many launches it stands for, or zero if sampling passes over the calls in it.
    pub(crate) weight: u32,
}

/// The `bytes` and `flops` of a call. Not a number where it has none.
#[derive(Clone, Copy)]
pub(crate) struct Amounts {
    pub(crate) bytes: f64,
    pub(crate) flops: f64,
}

impl Amounts {
    pub(crate) const NONE: Self = Self { bytes: f64::NAN, flops: f64::NAN };

    #[inline]
    pub(crate) fn is_none(self) -> bool {
        self.bytes.is_nan() && self.flops.is_nan()
    }
}

/// A driver call has queued something.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub(crate) stream: StreamId,
    pub(crate) context: u32,
    pub(crate) queues: Queues,
    /// When it was queued. The timestamp is unread if records were off.
    pub(crate) queued: Moment,
    pub(crate) correlation: u32,
    pub(crate) buffers_lent: u32,
    /// Microseconds that we held it up, to turn records on.
    pub(crate) held_up: u16,
    /// `None` if its thread was in a call, if only in one that is just counted.
    pub(crate) kind_outside_calls: Option<WorkKind>,
    /// Whether its innermost call is only counted, and so is not in the log.
    pub(crate) is_in_counted_call: bool,
}

/// A driver call has blocked the thread until the GPU got somewhere.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) began: Tick,
    pub(crate) interval: Interval,
    pub(crate) idle: Idle,
    pub(crate) blocking: Blocking,
}

/// What a thread was blocked in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocking {
    Sync,
    /// A copy on this stream, which took too long to have only been queued.
    Copy(StreamId),
    Free,
    /// A call that need not have waited for the GPU.
    Unsure,
}

/// What a wait has shown to have finished its work.
#[derive(Clone, Copy)]
pub(crate) enum Idle {
    Nothing,
    Stream(u32),
    Context(u32),
}
