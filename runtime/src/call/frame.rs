//! A call that is running.

use std::sync::Arc;

use super::activity::Mark;
use super::placement::Target;
use super::places::PlaceId;
use crate::clock::Tick;
use crate::collect::Tag;
use crate::cuda::{Fork, Marker};
use crate::registry::{Node, Phase, Ticket, Work};
use crate::report::Reason;

/// Every call in the tree has one.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) serial: u64,
    pub(super) node: &'static Node,
    pub(super) state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Sampling passed over it, so it has no [`Timing`].
    Skipped,
    Warmup,
    Steady,
}

impl From<Phase> for State {
    #[inline]
    fn from(phase: Phase) -> Self {
        if phase.is_warmup() { Self::Warmup } else { Self::Steady }
    }
}

/// Plain and small, because moving it is much of what a call without GPU work costs.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) place: PlaceId,
    pub(super) ticket: Ticket,
    pub(super) since: Mark,
    pub(super) began: Tick,
    pub(super) method: Method,
    pub(super) is_poll: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Method {
    Unmeasured(Reason),
    /// Only watched, since it is not expected to queue anything.
    Quiet,
    /// It also has a [`GpuTiming`].
    Gpu,
}

pub(super) struct GpuTiming {
    pub(super) start: Start,
    pub(super) work: Work,
    /// Before the start was queued, which the host time leaves out.
    pub(super) entered: Tick,
}

/// What was queued at entry.
pub(super) enum Start {
    Marker(Target, Arc<Marker>),
    Stamp(Target, Tag, Option<Fork>),
    /// Nothing. Only kernel records can time the call, and without them it is lost for this reason.
    Nothing(Reason),
}
