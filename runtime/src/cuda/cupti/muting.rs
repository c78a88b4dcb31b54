//! Turning off the callbacks of single driver functions, each of which slows the host.
//!
//! A thread whose callback is turned off between a call's start and its return keeps one correlation id
//! from then on, and in time gets no callback at a call's start. So none may be inside the function.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::calls::IDS;
use super::{Cupti, DriverCall, callback};
use crate::sync::lock;

pub(super) struct Muted {
    by_id: [AtomicBool; IDS],
    /// The ids that [`Cupti::unmute`] turns on again. Held while CUPTI is being told.
    for_now: Mutex<Vec<u32>>,
    has_any_for_now: AtomicBool,
}

impl Default for Muted {
    fn default() -> Self {
        let (for_now, has_any_for_now) = Default::default();
        Self { by_id: [const { AtomicBool::new(false) }; IDS], for_now, has_any_for_now }
    }
}

impl Muted {
    /// For a new subscription, which has every callback on.
    pub(super) fn forget(&self) {
        let mut for_now = lock(&self.for_now);
        for_now.clear();
        self.by_id.iter().for_each(|is_muted| is_muted.store(false, SeqCst));
        self.has_any_for_now.store(false, SeqCst);
    }
}

impl Cupti {
    /// Turns off the callback of a call that is returning, if `is_safe`. Returns whether it did.
    ///
    /// A thread that `is_safe` has missed finds the flags set, and waits for the lock to undo this.
    pub(crate) fn mute(
        &self,
        call: &DriverCall,
        for_good: bool,
        is_safe: impl FnOnce() -> bool,
    ) -> bool {
        let Muted { by_id, for_now, has_any_for_now } = &self.muted;
        let Ok(mut for_now) = for_now.try_lock() else { return false };
        by_id[call.id as usize].store(true, SeqCst);
        has_any_for_now.store(true, SeqCst);
        let is_safe = is_safe();
        self.set_muted(call.id, is_safe);
        if is_safe && !for_good && !for_now.contains(&call.id) {
            for_now.push(call.id);
        }
        has_any_for_now.store(!for_now.is_empty(), SeqCst);
        is_safe
    }

    /// For the start of a call, which may have slipped in while its callback was being turned off.
    #[inline]
    pub(crate) fn keep_unmuted(&self, call: &DriverCall) {
        if self.muted.by_id[call.id as usize].load(SeqCst) {
            let _turning = lock(&self.muted.for_now);
            self.set_muted(call.id, false);
        }
    }

    /// Turns on all that were not muted for good. Returns whether there were any.
    #[inline]
    pub(crate) fn unmute(&self) -> bool {
        self.muted.has_any_for_now.load(SeqCst) && {
            let mut for_now = lock(&self.muted.for_now);
            let had_any = !for_now.is_empty();
            for id in for_now.drain(..) {
                self.set_muted(id, false);
            }
            self.muted.has_any_for_now.store(false, SeqCst);
            had_any
        }
    }

    /// Callers hold the lock, since CUPTI wants a subscriber's changes one at a time.
    #[cold]
    fn set_muted(&self, id: u32, is_muted: bool) {
        if self.is_subscribed() {
            callback::set_enabled(&self.call, self.handle(), id, !is_muted);
        }
        self.muted.by_id[id as usize].store(is_muted, SeqCst);
    }
}
