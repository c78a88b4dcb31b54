//! What a thread has learnt from a function's earlier calls, and so how to time the next.

use std::sync::Arc;

use crate::cuda::Stream;

/// Calls after which a function that has never queued anything is no longer traced.
const QUIET_AFTER: u8 = 16;
/// The gap between calls that are traced for `busy` grows fourfold up to this.
const LONGEST_TRACE_GAP: u32 = 4096;

#[derive(Clone)]
pub(super) struct Plan {
    /// The stream of the last `streak` calls that queued work.
    stream: Option<Arc<Stream>>,
    streak: u32,
    /// The streak at which events take over from kernel records. It doubles with each wrong guess,
    /// so that a restless function stays on records.
    needed_streak: u32,
    /// How many more calls must use the named stream before records are not needed as a fallback.
    doubt: u32,
    /// `None` once it has queued work.
    calls_without_work: Option<u8>,
    until_trace: u32,
    trace_gap: u32,
    /// How many calls to skip before the next is measured.
    until_sample: u64,
    /// `None` before the first call. Then, whether a skip needs no look at the stream.
    skips_are_sure: Option<bool>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            stream: None,
            streak: 0,
            needed_streak: 1,
            doubt: 1,
            calls_without_work: Some(0),
            until_trace: 0,
            trace_gap: 2,
            until_sample: 0,
            skips_are_sure: None,
        }
    }
}

impl Plan {
    /// For another thread, which draws its own samples and may do otherwise, so its first call is traced.
    pub(super) fn handed_on(&self) -> Self {
        Self {
            skips_are_sure: None,
            streak: self.streak.min(self.needed_streak),
            calls_without_work: self.calls_without_work.map(|calls| calls.min(QUIET_AFTER - 1)),
            ..self.clone()
        }
    }

    #[inline]
    pub(super) fn settled_stream(&self) -> Option<&Arc<Stream>> {
        self.stream
            .as_ref()
            .filter(|stream| self.streak >= self.needed_streak && !stream.is_closed())
    }

    /// Whether events have yet to be tried on the settled stream.
    #[inline]
    pub(super) fn doubts_settled_stream(&self) -> bool {
        self.streak == self.needed_streak
    }

    #[inline]
    pub(super) fn doubts_named_stream(&self) -> bool {
        self.doubt > 0
    }

    #[inline]
    pub(super) fn is_quiet(&self) -> bool {
        self.calls_without_work == Some(QUIET_AFTER)
    }

    pub(super) fn has_only_been_idle(&self) -> bool {
        self.calls_without_work.is_some_and(|calls| calls > 0)
    }

    #[inline]
    pub(super) fn saw_no_work(&mut self) {
        self.calls_without_work = self.calls_without_work.map(|calls| QUIET_AFTER.min(calls + 1));
    }

    /// `only_stream` is where all of a call's work went, if it was one stream.
    #[inline]
    pub(super) fn saw_work(&mut self, only_stream: Option<&Arc<Stream>>) {
        self.calls_without_work = None;
        if only_stream
            .zip(self.stream.as_ref())
            .is_some_and(|(now, before)| Arc::ptr_eq(now, before))
        {
            self.streak = self.streak.saturating_add(1);
        } else {
            self.stream = only_stream.cloned();
            self.streak = 1;
        }
    }

    pub(super) fn guessed_wrong(&mut self) {
        self.needed_streak = self.needed_streak.saturating_mul(2);
    }

    #[inline]
    pub(super) fn checked_named_stream(&mut self, was_right: bool) {
        self.doubt = if was_right { self.doubt.saturating_sub(1) } else { self.needed_streak };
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

    /// The quick case of [`skips`](Self::skips).
    #[inline]
    pub(super) fn takes_sure_skip(&mut self) -> bool {
        let skips = self.until_sample > 0 && self.skips_are_sure == Some(true);
        self.until_sample -= u64::from(skips);
        skips
    }

    /// Counts a call, and says whether to pass over it. Each is measured with chance `1 / one_in`.
    pub(super) fn skips(
        &mut self,
        one_in: u64,
        are_sure: bool,
        random: &mut fastrand::Rng,
    ) -> bool {
        if self.skips_are_sure.replace(are_sure).is_none() {
            self.until_sample = sampling_gap(one_in, random);
        }
        let skips = self.until_sample > 0;
        self.until_sample =
            self.until_sample.checked_sub(1).unwrap_or_else(|| sampling_gap(one_in, random));
        skips
    }
}

/// How many calls to pass over before the next is measured: a geometric distribution.
#[cold]
fn sampling_gap(one_in: u64, random: &mut fastrand::Rng) -> u64 {
    ((1.0 - random.f64()).ln() / (-1.0 / one_in as f64).ln_1p()) as u64
}
