//! A thread's log of calls that have a host time and nothing more. Adding to it takes no lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::registry::{self, NodeId, Phase, Registry, Ticket};
use crate::report::{Nanos, Reason};

const ENTRIES: usize = 512;
const REASONS: [Reason; 3] = [Reason::NoGpuWork, Reason::NoStream, Reason::NoDriver];
const TIME_SHIFT: u32 = 18;

/// One call: from the lowest bit, its node, two bits of reason, and its nanoseconds.
#[derive(Clone, Copy)]
pub(crate) struct HostCall(u64);

impl HostCall {
    /// `None` if there is more to say of the call than this can hold.
    #[inline]
    pub(crate) fn new(ticket: Ticket, host: Nanos, reason: Reason) -> Option<Self> {
        let reason = REASONS.iter().position(|&known| known == reason)? as u64;
        let is_plain =
            !ticket.phase.is_warmup() && !ticket.recursive && ticket.epoch == registry::epoch();
        (is_plain && host.0.leading_zeros() >= TIME_SHIFT)
            .then(|| Self(host.0 << TIME_SHIFT | reason << u16::BITS | u64::from(ticket.node.0)))
    }
}

/// A ring that only its thread adds to. Whoever holds the registry takes from it.
pub(super) struct HostLog {
    entries: [AtomicU64; ENTRIES],
    added: AtomicUsize,
    filed: AtomicUsize,
}

impl HostLog {
    pub(super) fn new() -> Self {
        let (added, filed) = Default::default();
        Self { entries: [const { AtomicU64::new(0) }; ENTRIES], added, filed }
    }

    /// Returns whether it is now full, and must be filed before the next.
    #[inline]
    pub(super) fn add(&self, call: HostCall) -> bool {
        let added = self.added.load(Relaxed);
        self.entries[added % ENTRIES].store(call.0, Relaxed);
        self.added.store(added + 1, Release);
        added + 1 - self.filed.load(Acquire) == ENTRIES
    }

    pub(super) fn file(&self, registry: &mut Registry) {
        let added = self.added.load(Acquire);
        let epoch = registry::epoch();
        for entry in self.filed.load(Relaxed)..added {
            let call = self.entries[entry % ENTRIES].load(Relaxed);
            let ticket =
                Ticket { node: NodeId(call as u16), epoch, phase: Phase::Steady, recursive: false };
            let tally = registry.tally_of(ticket.node);
            tally.count(ticket, Some(Nanos(call >> TIME_SHIFT)));
            tally.settle_unmeasured(ticket, REASONS[(call >> u16::BITS & 0b11) as usize]);
        }
        self.filed.store(added, Release);
    }
}
