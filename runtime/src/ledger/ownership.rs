//! Decides whose work it is when a thread with no open call launches, or begins a timed call.
//!
//! It is the work of the call that is waiting for it, if the evidence leaves one. If it may be a call's
//! and is not given to it, that call is suspected of being a lower bound, until the thread is seen to
//! work on its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use crate::clock::Tick;
use crate::log::ThreadId;
use crate::report::Nanos;

/// A thread that has worked outside another's calls this often is not just its helper.
const SHARED_AFTER: u8 = 3;
/// A thread that works outside another's calls with a score this low does not work for it.
const INDEPENDENT_SCORE: i8 = -2;
/// Threads that run side by side find each other blocked now and then, but not this often.
const SURE_SCORE: i8 = 3;
/// A pool's thread that has rested for this long may be put to another use.
const FORGET_AFTER: Nanos = Nanos(1_000_000_000);

/// Who may be waiting for a thread's work.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Waiter {
    Thread(ThreadId),
    /// All pending futures, since they have no thread to observe.
    #[default]
    Futures,
}

/// An open call that a piece of work may belong to.
#[derive(Clone, Copy)]
pub(super) struct Candidate<K> {
    pub(super) waiter: Waiter,
    /// The waiter's innermost call.
    pub(super) call: K,
    /// When the waiter's outermost call began, and the address of its row.
    pub(super) began: Tick,
    pub(super) row: usize,
    /// The address of the row of `call`.
    pub(super) inner_row: usize,
    /// The innermost of `call` and its callers that uses the work's stream.
    pub(super) stream_user: Option<K>,
}

pub(super) enum Verdict<K> {
    Owner(K),
    Outside(Vec<(K, Suspicion)>),
}

/// Stands until either of its flags is set. With none, it stands for good.
#[derive(Clone, Default)]
pub(super) struct Suspicion([Option<Arc<AtomicBool>>; 2]);

impl Suspicion {
    pub(super) fn stands(&self) -> bool {
        !self.0.iter().flatten().any(|is_cleared| is_cleared.load(Relaxed))
    }
}

impl PartialEq for Suspicion {
    fn eq(&self, other: &Self) -> bool {
        let flags = |it: &Self| it.0.each_ref().map(|flag| flag.as_ref().map(Arc::as_ptr));
        flags(self) == flags(other)
    }
}

/// What is known of one thread's work beside one waiter.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
struct Standing {
    waiter: Waiter,
    /// Above zero, the waiter is blocked when the thread works.
    score: i8,
    /// How many stretches of its work fell outside the waiter's calls.
    stretches_outside: u8,
    was_outside: bool,
    /// Whether it has worked during one of the waiter's calls.
    has_met: bool,
    /// Whether it has worked outside the waiter's calls while that was running.
    is_independent: bool,
    /// Whether it has worked during them while no caller at all was waiting.
    works_unawaited: bool,
    is_cleared: Arc<AtomicBool>,
    /// The same for single rows of the waiter's, by address.
    cleared_rows: FxHashMap<usize, Arc<AtomicBool>>,
}

impl Standing {
    fn note_outside(&mut self) {
        self.stretches_outside = self.stretches_outside.saturating_add(u8::from(!self.was_outside));
        self.was_outside = true;
        self.is_independent |= self.score <= INDEPENDENT_SCORE;
        // With no score to go by, one stretch may just have been a pool's warm-up.
        if self.stretches_outside > u8::from(self.waiter == Waiter::Futures) {
            self.is_cleared.store(true, Relaxed);
        }
    }

    fn is_waiting(&self) -> bool {
        match self.waiter {
            Waiter::Thread(_) => {
                self.score > 0
                    && !self.is_independent
                    && !self.works_unawaited
                    && self.stretches_outside < SHARED_AFTER
            }
            Waiter::Futures => self.stretches_outside == 0,
        }
    }
}

/// What is known of one thread's work outside its own calls.
#[derive(Default)]
pub(super) struct Worker {
    standings: Vec<Standing>,
    /// When its present run of work began, and when it last worked.
    worked: Option<(Tick, Tick)>,
    /// Whether it has made a timed call that can have been for nobody else.
    has_own_calls: bool,
    /// How many of its outermost calls in a row have had no sign of being for anybody.
    unclaimed_calls: i8,
}

impl Worker {
    fn standing(&mut self, waiter: Waiter) -> &mut Standing {
        let place = self.standings.iter().position(|it| it.waiter == waiter).unwrap_or_else(|| {
            self.standings.push(Standing { waiter, ..Standing::default() });
            self.standings.len() - 1
        });
        &mut self.standings[place]
    }

    pub(super) fn observed(&mut self, other: ThreadId, score: i8) {
        self.standing(Waiter::Thread(other)).score = score;
    }

    pub(super) fn forget(&mut self, ended: ThreadId) {
        self.standings.retain(|standing| standing.waiter != Waiter::Thread(ended));
    }

    /// A thread that others do not wait for, and that is in the middle of its work when their calls
    /// begin or end, has work of its own.
    ///
    /// `since_then` tells of a thread whether it has been in one call all along, and gives the rows of
    /// the calls that it has begun meanwhile.
    pub(super) fn waited(&mut self, since_then: impl Fn(ThreadId) -> (bool, Vec<usize>)) {
        for standing in &mut self.standings {
            if let Waiter::Thread(other) = standing.waiter
                && (standing.works_unawaited || standing.score <= INDEPENDENT_SCORE)
            {
                let (was_in_call, begun) = since_then(other);
                standing.is_cleared.fetch_or(!was_in_call, Relaxed);
                for row in begun {
                    standing.cleared_rows.entry(row).or_default().store(true, Relaxed);
                }
            }
        }
    }

    /// Notes work at `now`, while exactly these calls are open.
    fn works<K>(&mut self, (now, watched_since): (Tick, Tick), open: &[Candidate<K>]) {
        if self.worked.is_some_and(|(_, last)| now.since(last.max(watched_since)) > FORGET_AFTER) {
            (self.worked, self.has_own_calls, self.unclaimed_calls) = (None, false, 0);
            for standing in &mut self.standings {
                (standing.stretches_outside, standing.was_outside) = (0, false);
                (standing.is_independent, standing.works_unawaited) = (false, false);
            }
        }
        let (since, _) = *self.worked.insert((self.worked.map_or(now, |(since, _)| since), now));
        self.standing(Waiter::Futures);
        for standing in &mut self.standings {
            if !open.iter().any(|candidate| candidate.waiter == standing.waiter) {
                standing.note_outside();
            }
        }
        let is_unawaited =
            open.iter().all(|it| self.standing(it.waiter).score <= INDEPENDENT_SCORE);
        for candidate in open {
            let standing = self.standing(candidate.waiter);
            standing.works_unawaited |= is_unawaited;
            // It was at work before the waiter could be observed.
            let is_new =
                !standing.has_met && standing.score == 0 && standing.stretches_outside == 0;
            if is_new && candidate.waiter != Waiter::Futures && since < candidate.began {
                standing.note_outside();
            }
            (standing.was_outside, standing.has_met) = (false, true);
        }
    }
}

/// Which functions have been seen to run beside which, as a server's requests do.
#[derive(Default)]
pub(super) struct Peers {
    flags: FxHashMap<(usize, usize), Arc<AtomicBool>>,
    /// A thread cannot be said to have rested while launches were not watched.
    pub(super) watched_since: Tick,
}

impl Peers {
    fn flag(&mut self, row: usize, beside: usize) -> &Arc<AtomicBool> {
        self.flags.entry((row, beside)).or_default()
    }

    /// A call of `row` has outlasted the call of `beside` that it began in.
    pub(super) fn outlasted(&mut self, row: usize, beside: usize) {
        self.flag(row, beside).store(true, Relaxed);
    }

    /// `row` is given if the work is a timed call. `may_own` says whether a call could own it at all,
    /// and `encloses` whether the first call is the second or one of its callers.
    pub(super) fn judge<K: Copy + PartialEq>(
        &mut self,
        (worker, now, row): (&mut Worker, Tick, Option<usize>),
        open: &mut Vec<Candidate<K>>,
        may_own: impl Fn(K) -> bool,
        encloses: impl Fn(K, K) -> bool,
    ) -> Verdict<K> {
        worker.works((now, self.watched_since), open);
        open.retain(|it| {
            may_own(it.call) && row.is_none_or(|row| !self.flag(row, it.row).load(Relaxed))
        });
        // Lower is stronger, and the last is no evidence at all.
        let mut rank = |it: &Candidate<K>| {
            let (has_own_calls, unclaimed_calls) = (worker.has_own_calls, worker.unclaimed_calls);
            let standing = worker.standing(it.waiter);
            // One look may have caught a peer at a lock.
            let is_sure = it.waiter == Waiter::Futures || standing.score > unclaimed_calls;
            let is_waiting = standing.is_waiting() && is_sure && !has_own_calls;
            match it.stream_user {
                Some(_) if is_waiting => (0, it.call),
                Some(user) => (1, user),
                None if is_waiting => (2, it.call),
                None => (3, it.call),
            }
        };
        let ranked: Vec<(u8, K)> = open.iter().map(&mut rank).collect();
        let best = ranked.iter().map(|&(rank, _)| rank).min().filter(|&best| best < 3);
        let likely = ranked.iter().filter(|&&(rank, _)| Some(rank) == best).map(|&(_, call)| call);
        if let Some(owner) =
            likely.clone().find(|&call| likely.clone().all(|other| encloses(other, call)))
        {
            worker.unclaimed_calls = 0;
            return Verdict::Owner(owner);
        }
        let suspects = open.iter().zip(&ranked).map(|(candidate, &(rank, _))| {
            let least_score = if worker.has_own_calls { SURE_SCORE } else { 1 };
            let standing = worker.standing(candidate.waiter);
            let is_likely =
                Some(rank) == best || (standing.score >= least_score && !standing.works_unawaited);
            let by_thread = (!is_likely).then(|| Arc::clone(&standing.is_cleared));
            let by_rows = match row {
                Some(row) => Some(Arc::clone(self.flag(row, candidate.row))),
                None => (!is_likely).then(|| {
                    Arc::clone(standing.cleared_rows.entry(candidate.inner_row).or_default())
                }),
            };
            (candidate.call, Suspicion([by_thread, by_rows]))
        });
        let suspects: Vec<_> = suspects.filter(|(_, suspicion)| suspicion.stands()).collect();
        worker.has_own_calls |= row.is_some() && suspects.is_empty();
        if row.is_some() && best.is_none() {
            worker.unclaimed_calls = (worker.unclaimed_calls + 1).min(SURE_SCORE - 1);
        }
        Verdict::Outside(suspects)
    }
}
