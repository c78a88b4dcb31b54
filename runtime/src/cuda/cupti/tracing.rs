//! Turning activity records on and off, which CUPTI does for all threads at once.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use super::Cupti;
use super::records::KINDS;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Switch {
    holders: AtomicUsize,
    is_on: AtomicBool,
    /// Whether anybody has held it since the last [`Cupti::was_tracing_used`].
    was_used: AtomicBool,
    is_taken_over: AtomicBool,
    /// Held while CUPTI is being told.
    turning: Mutex<()>,
    /// Why records stay off for good, with the fix.
    refusal: OnceLock<String>,
}

impl Cupti {
    /// Keeps records on until a matching [`release_tracing`](Self::release_tracing), if CUPTI can.
    ///
    /// From the callback at the start of a launch, it is in time for that launch. `before_enabling`
    /// runs if they were off, and may still refuse them.
    #[inline]
    pub(crate) fn hold_tracing(&self, before_enabling: impl FnOnce()) -> bool {
        let switch = &self.switch;
        switch.holders.fetch_add(1, SeqCst);
        switch.was_used.store(true, Relaxed);
        let is_on = switch.is_on.load(SeqCst) || {
            before_enabling();
            self.enable()
        };
        if !is_on {
            self.release_tracing();
        }
        is_on
    }

    /// Records stay on for now.
    #[inline]
    pub(crate) fn release_tracing(&self) {
        self.switch.holders.fetch_sub(1, SeqCst);
    }

    #[inline]
    pub(crate) fn is_tracing(&self) -> bool {
        self.switch.is_on.load(Relaxed)
    }

    pub(crate) fn was_tracing_used(&self) -> bool {
        self.switch.was_used.swap(false, Relaxed)
    }

    #[cold]
    fn enable(&self) -> bool {
        self.check_timestamps();
        let _turning = lock(&self.switch.turning);
        if !self.is_tracing() && self.can_trace() {
            let statuses = KINDS.map(|kind| self.api.enable(self.handle(), kind));
            match statuses.into_iter().find(|&status| status != 0) {
                None => self.switch.is_on.store(true, SeqCst),
                Some(error) => {
                    self.disable();
                    self.refuse_tracing(self.describe_failure(error));
                }
            }
        }
        self.is_tracing()
    }

    /// Turns records off if nobody holds them.
    pub(crate) fn stop_unheld_tracing(&self) {
        let switch = &self.switch;
        if let Ok(_turning) = switch.turning.try_lock()
            && switch.holders.load(SeqCst) == 0
            && switch.is_on.swap(false, SeqCst)
        {
            // Whoever comes after the swap waits for the lock, and turns them on again.
            if switch.holders.load(SeqCst) == 0 {
                self.disable();
            } else {
                switch.is_on.store(true, SeqCst);
            }
        }
    }

    /// Turns records off under their holders, whose launches then go untraced.
    pub(crate) fn stop_tracing(&self) {
        let _turning = lock(&self.switch.turning);
        if self.switch.is_on.swap(false, SeqCst) {
            self.disable();
        }
    }

    fn disable(&self) {
        for kind in KINDS.into_iter().filter(|_| self.is_subscribed()) {
            self.api.disable(self.handle(), kind);
        }
    }

    /// Records are never turned on again.
    pub(super) fn refuse_tracing(&self, cause: String) {
        let _ = self.switch.refusal.set(cause);
    }

    /// For records that another profiler has taken over, and that are not ours to turn off.
    pub(super) fn forget_tracing(&self) {
        self.switch.is_on.store(false, SeqCst);
        self.switch.is_taken_over.store(true, Relaxed);
    }

    /// Whether the buffers that it has now will never come back.
    pub(crate) fn has_lost_buffers(&self) -> bool {
        self.switch.is_taken_over.load(Relaxed) || !self.is_subscribed()
    }

    pub(crate) fn why_not_tracing(&self) -> Option<&str> {
        self.switch.refusal.get().map(String::as_str)
    }

    #[inline]
    pub(crate) fn can_trace(&self) -> bool {
        self.switch.refusal.get().is_none() && self.is_subscribed()
    }

    /// Asks for the buffers whose work has finished, or with `forced` for all. Never waits for the GPU.
    ///
    /// CUPTI flushes every subscriber alike, so forcing it costs the others their unfinished records.
    pub(crate) fn flush(&self, forced: bool) {
        if !self.has_lost_buffers() {
            // SAFETY: the buffer callbacks are registered, and we are not inside a callback.
            unsafe { (self.call.flush_all)(forced.into()) };
        }
    }
}
