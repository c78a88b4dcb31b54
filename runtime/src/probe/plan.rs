//! What a thread has learnt from a function's earlier calls, and so how to time the next.
//!
//! Events go only where this thread has seen the function queue work. So a getter gets none, and
//! neither does a stream's host callback, whose thread queues nothing.

use std::sync::Arc;

use super::streams::Used;
use crate::cuda::Stream;

/// After so many calls in a row with no work, a function is not expected to have any.
const QUIET_AFTER: u8 = 16;
/// The gap between calls that are traced for `busy` grows fourfold up to this.
const LONGEST_TRACE_GAP: u32 = 4096;

pub(super) struct Plan {
    /// The stream of all the work of the last `streak` calls.
    stream: Option<Arc<Stream>>,
    streak: u32,
    /// The streak at which events take over from records. It doubles with each wrong guess, so that
    /// a restless function stays on records.
    needed_streak: u32,
    /// How many calls in a row have queued nothing. `None` before the first.
    idle_calls: Option<u8>,
    until_trace: u32,
    trace_gap: u32,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            stream: None,
            streak: 0,
            needed_streak: 1,
            idle_calls: None,
            until_trace: 0,
            trace_gap: 2,
        }
    }
}

impl Plan {
    /// The stream of the last call, if it had just one.
    pub(super) fn last_stream(&self) -> Option<&Arc<Stream>> {
        self.stream.as_ref().filter(|_| self.streak > 0)
    }

    /// Among many streams, one call says too little, and one stray event can hold up the others.
    #[inline]
    pub(super) fn settled_stream(&self, is_one_of_many: bool) -> Option<&Arc<Stream>> {
        self.stream
            .as_ref()
            .filter(|_| self.streak >= self.needed_streak + u32::from(is_one_of_many))
    }

    pub(super) fn is_new(&self) -> bool {
        self.idle_calls.is_none()
    }

    #[inline]
    pub(super) fn expects_work(&self) -> bool {
        self.idle_calls == Some(0)
    }

    #[inline]
    pub(super) fn is_quiet(&self) -> bool {
        self.idle_calls == Some(QUIET_AFTER)
    }

    #[inline]
    pub(super) fn learn(&mut self, used: &Used, had_events: bool) {
        let idle_calls = QUIET_AFTER.min(self.idle_calls.unwrap_or(0) + 1);
        self.idle_calls = Some(if matches!(used, Used::None) { idle_calls } else { 0 });
        match (used, &self.stream) {
            (Used::One(now), Some(before)) if Arc::ptr_eq(now, before) => {
                self.streak = self.streak.saturating_add(1);
                return;
            }
            (Used::One(now), _) => (self.stream, self.streak) = (Some(Arc::clone(now)), 1),
            _ => self.streak = 0,
        }
        if had_events {
            self.needed_streak = (self.needed_streak * 2).min(1 << 30);
        }
    }

    /// Counts a call past warm-up, and says whether it is one of the few that give `busy`.
    #[inline]
    pub(super) fn is_busy_due(&mut self, random: &mut fastrand::Rng) -> bool {
        if self.until_trace > 0 {
            self.until_trace -= 1;
            return false;
        }
        // Random, so that it cannot keep step with a cycle in the program.
        self.until_trace = random.u32(self.trace_gap / 2..self.trace_gap * 3 / 2);
        self.trace_gap = LONGEST_TRACE_GAP.min(self.trace_gap * 4);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::{StreamHandle, StreamKey};

    #[test]
    fn events_need_a_streak_that_doubles_with_each_wrong_guess() {
        let stream = Stream::unwatched(StreamKey::new(StreamHandle::LEGACY, None, 0));
        let mut plan = Plan::default();
        for (needed, miss) in [(1, Used::None), (2, Used::Several), (4, Used::None)] {
            for _ in 0..needed {
                assert!(plan.settled_stream(false).is_none());
                plan.learn(&Used::One(&stream), false);
            }
            assert!(plan.settled_stream(false).is_some());
            plan.learn(&miss, true);
        }
    }
}
