//! Whether launches are noted, which once the budget is exceeded is only for measured calls.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::cuda::cupti::{Effect, Queues};

#[derive(Default)]
pub(crate) struct Attention {
    holders: AtomicUsize,
    is_on_demand: AtomicBool,
    has_missed_work: AtomicBool,
    /// Set for good, once allocations from pools have proved too frequent to follow.
    pub(crate) ignores_pools: AtomicBool,
}

impl Attention {
    /// Lasts until a matching [`release`](Self::release).
    #[inline]
    pub(super) fn hold(&self) {
        self.holders.fetch_add(1, SeqCst);
    }

    /// Whether launches have gone unnoted since this was last asked.
    #[inline]
    pub(super) fn take_missed_work(&self) -> bool {
        self.has_missed_work.load(SeqCst) && self.has_missed_work.swap(false, SeqCst)
    }

    #[inline]
    pub(super) fn release(&self) {
        self.holders.fetch_sub(1, SeqCst);
    }

    pub(super) fn give_only_on_demand(&self) {
        self.is_on_demand.store(true, SeqCst);
    }

    #[inline]
    pub(crate) fn is_on_demand(&self) -> bool {
        self.is_on_demand.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.is_on_demand() && self.holders.load(SeqCst) == 0
    }

    /// Whether a driver call goes unnoted.
    #[inline]
    pub(super) fn dismisses(&self, effect: Effect) -> bool {
        match effect {
            // Replays are counted at each launch.
            Effect::Queue(Queues::Graph, _) => false,
            _ if effect.is_on_a_pool() => self.ignores_pools.load(Relaxed),
            _ if !self.is_paused() => false,
            Effect::Queue(..) | Effect::Record(_) => {
                if !self.has_missed_work.load(Relaxed) {
                    self.has_missed_work.store(true, SeqCst);
                }
                true
            }
            // The other waits show that a stream is idle, so that no later call doubts its backlog.
            Effect::SyncEvent => true,
            _ => false,
        }
    }
}
