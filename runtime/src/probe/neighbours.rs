//! What a thread can see of the others: which of them are in a call, and blocked while it works.
//!
//! The ledger decides from this whose work a launch is. Here it only decides whether to trace it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use super::holds::Holds;
use super::thread::{Needs, Thread, Tracing};
use crate::clock::Tick;
use crate::cuda::StreamId;
use crate::log::{Event, ThreadId};
use crate::os::{KeepErrno, Task};
use crate::sync::lock;

/// How many other threads one keeps an eye on.
const MOST_OBSERVED: usize = 8;
/// A score stays within this, so that a thread can change its ways.
const STRONGEST_SCORE: i8 = 4;
/// The gap between two looks grows by this, in nanoseconds.
const GAP_STEP: u64 = 20_000;
/// It grows to this much for each thread that the kernel was asked about, which takes 5 µs.
const LONGEST_GAP: u64 = 1_000_000;

/// What a thread's open calls need of another thread's launches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cover(u32);

impl Cover {
    pub(super) const NO_CALL: Self = Self(0);
    const NOTHING: Self = Self(u32::MAX - 1);
    const RECORDS: Self = Self(u32::MAX);
}

impl From<Needs> for Cover {
    /// Otherwise, the number of the stream that events enclose.
    #[inline]
    fn from(needs: Needs) -> Self {
        match needs {
            Needs { tracing: Tracing::ForGpuTime, .. } => Self::RECORDS,
            Needs { events_on: 0, .. } => Self::NOTHING,
            Needs { events_on, .. } => Self(events_on),
        }
    }
}

/// The part of a thread's state that the others may read.
#[repr(align(128))]
pub(super) struct Presence {
    pub(super) id: ThreadId,
    task: Task,
    pub(super) holds: Holds,
    cover: AtomicU32,
    is_in_driver: AtomicBool,
    /// Whether another thread has found it blocked in a call while that one worked.
    is_waited_on: AtomicBool,
    /// The number of the stream that its open calls last named or launched on, or zero.
    stream: AtomicU32,
    /// How often another thread may have worked for it where its events do not reach.
    help: AtomicU32,
}

impl Presence {
    #[inline]
    pub(super) fn set_cover(&self, cover: Cover) {
        self.cover.store(cover.0, Relaxed);
    }

    /// For a thread whose calls have lapsed.
    pub(super) fn uncover(&self) {
        let _ = self.cover.fetch_update(Relaxed, Relaxed, |cover| {
            (cover != Cover::NO_CALL.0).then_some(Cover::NOTHING.0)
        });
    }

    fn cover(&self) -> Cover {
        Cover(self.cover.load(Relaxed))
    }

    #[inline]
    pub(super) fn set_in_driver(&self, is_in_driver: bool) {
        // Whoever turns a callback off must see this, or be seen by this thread.
        self.is_in_driver.store(is_in_driver, if is_in_driver { SeqCst } else { Relaxed });
    }

    /// Runs our own driver calls, in which the thread may block without waiting for anybody's work.
    #[inline]
    pub(super) fn in_driver<T>(&self, calls: impl FnOnce() -> T) -> T {
        self.set_in_driver(true);
        let result = calls();
        self.set_in_driver(false);
        result
    }

    #[inline]
    pub(super) fn is_in_driver(&self) -> bool {
        self.is_in_driver.load(SeqCst)
    }

    #[inline]
    pub(super) fn set_stream(&self, stream: StreamId) {
        self.stream.store(stream.number, Relaxed);
    }

    #[inline]
    pub(super) fn clear_stream(&self) {
        self.stream.store(0, Relaxed);
    }

    #[inline]
    pub(super) fn is_waited_on(&self) -> bool {
        self.is_waited_on.load(Relaxed)
    }

    #[inline]
    pub(super) fn help(&self) -> u32 {
        self.help.load(Relaxed)
    }

    pub(super) fn note_help(&self) {
        self.help.fetch_add(1, Relaxed);
    }
}

/// Every live thread that has made a timed call or a watched driver call.
#[derive(Default)]
pub(super) struct Threads {
    all: Mutex<Vec<Arc<Presence>>>,
    last_id: AtomicU32,
    /// It stays set, since a helper may have ended by the time that its caller does.
    are_several: AtomicBool,
    have_launched: AtomicBool,
    /// How many have made a timed call.
    callers: AtomicU32,
}

impl Threads {
    pub(super) fn add(&self) -> Arc<Presence> {
        let id = ThreadId(self.last_id.fetch_add(1, Relaxed));
        let (cover, is_in_driver, is_waited_on, stream, help) = Default::default();
        let presence = Arc::new(Presence {
            id,
            task: Task::current(),
            holds: Holds::default(),
            cover,
            is_in_driver,
            is_waited_on,
            stream,
            help,
        });
        let mut all = lock(&self.all);
        all.push(Arc::clone(&presence));
        self.are_several.fetch_or(all.len() > 1, Relaxed);
        presence
    }

    pub(super) fn remove(&self, presence: &Arc<Presence>) {
        presence.set_cover(Cover::NO_CALL);
        let mut all = lock(&self.all);
        all.retain(|other| !Arc::ptr_eq(other, presence));
    }

    #[inline]
    pub(super) fn note_launch(&self) {
        if !self.have_launched.load(Relaxed) {
            self.have_launched.store(true, Relaxed);
        }
    }

    pub(super) fn all(&self) -> Vec<Arc<Presence>> {
        lock(&self.all).clone()
    }

    pub(super) fn are_blocked_but(&self, one: &Presence) -> bool {
        let is_blocked = |it: &Presence| !it.is_in_driver() && it.task.is_blocked();
        self.all().iter().all(|other| other.id == one.id || is_blocked(other))
    }

    pub(super) fn note_new_caller(&self) {
        self.callers.fetch_add(1, Relaxed);
    }

    /// Whether no thread can be doing GPU work for another.
    #[inline]
    pub(super) fn is_alone(&self) -> bool {
        !(self.are_several.load(Relaxed) && self.have_launched.load(Relaxed))
    }
}

#[derive(Default)]
pub(super) struct Neighbours {
    /// Each with a score that rises when it is found blocked, and falls when not.
    observed: Vec<(Arc<Presence>, i8)>,
    looks: u64,
    next_look: Tick,
    callers_seen: u32,
}

impl Thread {
    /// For work that belongs to no call of this thread's.
    #[inline]
    pub(super) fn look_around(&mut self) {
        let threads = &self.shared.threads;
        if !threads.is_alone() {
            let (now, callers) = (Tick::now(), threads.callers.load(Relaxed));
            if now >= self.neighbours.next_look || callers != self.neighbours.callers_seen {
                self.neighbours.callers_seen = callers;
                self.observe(now);
            }
        }
    }

    #[cold]
    fn observe(&mut self, now: Tick) {
        let _errno = KeepErrno::new();
        let Neighbours { observed, looks, next_look, .. } = &mut self.neighbours;
        let mut others: Vec<_> = lock(&self.shared.threads.all)
            .iter()
            .filter(|other| other.id != self.presence.id)
            .map(|other| {
                let known = observed.iter().find(|(known, _)| known.id == other.id);
                (other.cover() == Cover::NO_CALL, known.map(|&(_, score)| score), Arc::clone(other))
            })
            .collect();
        others.sort_by_key(|&(is_idle, score, _)| (is_idle, score.is_none()));
        others.truncate(MOST_OBSERVED);
        observed.clear();
        let (mut asked, mut is_undecided) = (1, false);
        for (is_idle, score, other) in others {
            asked += u64::from(!other.is_in_driver());
            let is_blocked = !other.is_in_driver() && other.task.is_blocked();
            if is_blocked && !is_idle {
                other.is_waited_on.store(true, Relaxed);
                self.may_be_helping = true;
            }
            // Any idle thread is blocked, so that says nothing of what it does in its calls.
            let score = score.unwrap_or(0);
            let score =
                if is_idle && is_blocked { score } else { next_score(score, is_blocked, *looks) };
            is_undecided |= !is_idle && (-1..=0).contains(&score);
            self.log.write(now, Event::Observed(other.id, score));
            observed.push((other, score));
        }
        *looks += 1;
        let gap = if is_undecided {
            asked * GAP_STEP
        } else {
            (*looks * GAP_STEP).min(asked * LONGEST_GAP)
        };
        *next_look = Tick(now.0 + gap);
    }

    /// Whether a call on another thread that is timed from records may be waiting for this one.
    #[inline]
    pub(super) fn is_awaited_on_records(&self) -> bool {
        let mut observed = self.neighbours.observed.iter();
        observed.any(|(other, score)| *score > 0 && other.cover() == Cover::RECORDS)
    }

    pub(super) fn seems_to_be_helping(&self) -> bool {
        let mut observed = self.neighbours.observed.iter();
        observed.any(|(other, score)| *score > 0 && other.cover() != Cover::NO_CALL)
    }

    /// Whether a call on another thread, or a pending future, may need this launch's record.
    #[inline]
    pub(super) fn is_launch_awaited(&self, stream: StreamId) -> bool {
        let mut is_awaited = !self.has_polled && self.shared.futures.are_any();
        for (other, score) in &self.neighbours.observed {
            let is_its_stream = other.stream.load(Relaxed) == stream.number;
            match other.cover() {
                Cover::NO_CALL | Cover::NOTHING => {}
                _ if *score <= 0 && !is_its_stream => {}
                Cover(events_on) if events_on == stream.number => {}
                cover => {
                    is_awaited = true;
                    if cover != Cover::RECORDS || !is_its_stream {
                        other.note_help();
                    }
                }
            }
        }
        is_awaited
    }
}

/// A new helper's first look may come while its caller is still handing out the work.
fn next_score(score: i8, is_blocked: bool, looks: u64) -> i8 {
    match is_blocked {
        true if looks < 3 => (score + 1).max(1),
        true => (score + 1).min(STRONGEST_SCORE),
        false => (score - 1).max(-STRONGEST_SCORE),
    }
}
