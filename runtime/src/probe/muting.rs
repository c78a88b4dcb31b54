//! When to turn off the callbacks of driver calls that are being dismissed, and when to turn them on.
//!
//! CUPTI's way to a callback costs far more than dismissing it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::thread::Thread;
use crate::clock::Tick;
use crate::cuda::cupti::{Cupti, DriverCall, Effect, Queues};
use crate::os::KeepErrno;
use crate::report::Nanos;

/// A thread tries after this many dismissed calls, doubled for each try that has not paid.
const LEAST_PATIENCE: u32 = 4;
const MOST_DOUBLINGS: u32 = 10;
/// Callbacks that are off for less than this save less than turning them costs.
const WORTHWHILE: Nanos = Nanos(200_000);

#[derive(Default)]
pub(super) struct Muting {
    doublings: AtomicU32,
    /// When the first of those that are off was turned off, or zero.
    since: AtomicU64,
}

impl Muting {
    #[inline]
    fn patience(&self) -> u32 {
        LEAST_PATIENCE << self.doublings.load(Relaxed)
    }

    fn learn(&self, has_paid: bool) {
        let before = self.doublings.load(Relaxed);
        let after = if has_paid { before / 2 } else { MOST_DOUBLINGS.min(before + 1) };
        self.doublings.store(after, Relaxed);
    }
}

/// The others are rare, or tell a restart that their thread is in the driver.
#[inline]
fn may_be_muted(effect: Effect) -> bool {
    use Queues::{Kernel, Ordering, Transfer};
    matches!(effect, Effect::Queue(Kernel | Transfer | Ordering, _) | Effect::Record(_))
        || effect.is_on_a_pool()
}

impl Thread {
    #[inline]
    pub(super) fn dismissed_call_returns(&mut self, cupti: &Cupti, call: &DriverCall) {
        if may_be_muted(call.effect) {
            self.dismissed_calls += 1;
            if self.dismissed_calls >= self.shared.muting.patience() {
                self.try_to_mute(cupti, call);
            }
        }
    }

    #[cold]
    fn try_to_mute(&mut self, cupti: &Cupti, call: &DriverCall) {
        let (_errno, shared, for_good) =
            (KeepErrno::new(), self.shared, call.effect.is_on_a_pool());
        self.dismissed_calls = 0;
        // A thread that is running may be about to make such a call.
        let is_safe = || {
            shared.threads.are_blocked_but(&self.presence)
                && shared.attention.dismisses(call.effect)
        };
        if !cupti.mute(call, for_good, is_safe) {
            shared.muting.learn(false);
        } else if !for_good {
            let _ = shared.muting.since.compare_exchange(0, Tick::now().0, Relaxed, Relaxed);
        }
    }

    /// Returns whether any callback was off.
    #[inline]
    pub(super) fn unmute(&self) -> bool {
        let (muting, _errno) = (&self.shared.muting, KeepErrno::new());
        let was_muted = self.shared.watching().is_some_and(Cupti::unmute);
        if was_muted {
            muting.learn(Tick::now().since(Tick(muting.since.swap(0, Relaxed))) >= WORTHWHILE);
        }
        was_muted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tries_that_do_not_pay_grow_rare_and_come_back_when_they_do() {
        let muting = Muting::default();
        (0..100).for_each(|_| muting.learn(false));
        assert_eq!(muting.patience(), 4_096);
        (0..4).for_each(|_| muting.learn(true));
        assert_eq!(muting.patience(), LEAST_PATIENCE);
    }
}
