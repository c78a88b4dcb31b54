//! Turning the callbacks on launches and waits off between measured calls, since each slows the host.
//!
//! Only the ids that the program uses are ever turned off, so that a turn takes microseconds.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Cupti, DriverCall, Effect, Queues, callback};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Watch {
    holders: AtomicUsize,
    /// Whether they are on only while somebody holds them. It is never cleared.
    is_on_demand: AtomicBool,
    is_paused: AtomicBool,
    /// The ids that a pause turns off. Held while CUPTI is being told.
    used: Mutex<Vec<u32>>,
}

impl Cupti {
    /// Keeps launches watched until a matching [`release_watch`](Self::release_watch). If they were not,
    /// `note_gap` runs before any other holder can go on.
    #[inline]
    pub(crate) fn hold_watch(&self, note_gap: impl FnOnce()) {
        self.watch.holders.fetch_add(1, SeqCst);
        if self.watch.is_paused.load(SeqCst) {
            let used = lock(&self.watch.used);
            if self.is_paused() {
                used.iter().for_each(|&id| callback::set_enabled(self, id, true));
                note_gap();
                self.watch.is_paused.store(false, SeqCst);
            }
        }
    }

    #[inline]
    pub(crate) fn release_watch(&self) {
        if self.watch.holders.fetch_sub(1, SeqCst) == 1 && self.is_on_demand() {
            self.pause_if_unheld();
        }
    }

    pub(crate) fn watch_only_on_demand(&self) {
        self.watch.is_on_demand.store(true, SeqCst);
        self.pause_if_unheld();
    }

    #[inline]
    pub(crate) fn is_on_demand(&self) -> bool {
        self.watch.is_on_demand.load(SeqCst)
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.watch.is_paused.load(Relaxed)
    }

    fn pause_if_unheld(&self) {
        let (watch, used) = (&self.watch, lock(&self.watch.used));
        if watch.holders.load(SeqCst) == 0 && !watch.is_paused.swap(true, SeqCst) {
            // Whoever comes after the swap waits for the lock, and turns them on again.
            if watch.holders.load(SeqCst) == 0 {
                used.iter().for_each(|&id| callback::set_enabled(self, id, false));
            } else {
                watch.is_paused.store(false, SeqCst);
            }
        }
    }

    /// Whether nobody wants to hear of the call now. If so, its callback is turned off.
    #[inline]
    pub(crate) fn dismisses(&self, call: &DriverCall) -> bool {
        let is_unwanted = match call.effect {
            // Replays are counted at each launch.
            Effect::Queue(Queues::Graph, _) => false,
            // Only the sharing of markers needs these, and there are as many as launches.
            Effect::Queue(Queues::Allocation, _) => self.is_on_demand(),
            Effect::Queue(..)
            | Effect::Record(_)
            | Effect::SyncEvent
            | Effect::SyncContext
            | Effect::SyncGivenContext
            | Effect::SyncStream => self.is_paused(),
            _ => false,
        };
        if is_unwanted {
            self.turn_off(call);
        }
        is_unwanted
    }

    #[cold]
    fn turn_off(&self, call: &DriverCall) {
        // Whoever has the lock may be waiting for the driver. The next such call will try again.
        let Ok(mut used) = self.watch.used.try_lock() else { return };
        if matches!(call.effect, Effect::Queue(Queues::Allocation, _)) {
            callback::set_enabled(self, call.id, false);
        } else if self.is_paused() {
            callback::set_enabled(self, call.id, false);
            if !used.contains(&call.id) {
                used.push(call.id);
            }
        }
    }
}
