//! What a thread has posted and the collector has not yet taken. It outlives the thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::host_log::{HostCall, HostLog};
use super::{Claim, EventSpan, TraceItem};
use crate::process::KeepErrno;
use crate::registry::{NodeId, Registry, Ticket, registry};
use crate::report::{Nanos, Reason};
use crate::sync::lock;

/// A thread files this many ended calls itself, so that memory never depends on the worker.
const ENDED_BATCH: usize = 256;

static OUTBOXES: Mutex<Vec<Arc<Outbox>>> = Mutex::new(Vec::new());

pub(crate) struct Outbox {
    thread: u64,
    mail: Mutex<Mail>,
    host_log: HostLog,
    counters: Mutex<Vec<Arc<Counters>>>,
}

#[derive(Default)]
pub(crate) struct Mail {
    ended: Vec<Ended>,
    /// Parts of async calls that need no reading.
    unmeasured_parts: Vec<(Claim, Reason)>,
    pub(super) event_spans: Vec<EventSpan>,
    /// The correlation numbers of the records to keep.
    pub(crate) expected: Vec<u32>,
    pub(super) trace: Vec<TraceItem>,
}

/// A call that has returned.
pub(crate) struct Ended {
    pub(crate) ticket: Ticket,
    pub(crate) host: Nanos,
    /// `None` if a [`Claim`] will settle it.
    pub(crate) unmeasured: Option<Reason>,
}

/// Why a call is counted and nothing more.
#[derive(Clone, Copy)]
pub(crate) enum Untimed {
    SampledOut,
    TooDeep,
    TooManyRows,
}

const UNTIMED_REASONS: [Reason; 3] = [Reason::SampledOut, Reason::TooDeep, Reason::TooManyRows];

/// One thread's counts for one node. Only it changes them, so they need no locked instruction.
pub(crate) struct Counters {
    node: NodeId,
    running: AtomicU64,
    untimed: [AtomicU64; 3],
    /// How many of `untimed` the registry has.
    filed: [AtomicU64; 3],
}

impl Counters {
    #[inline]
    pub(crate) fn count(&self, why: Untimed) {
        let calls = &self.untimed[why as usize];
        calls.store(calls.load(Relaxed) + 1, Relaxed);
    }

    #[inline]
    pub(crate) fn add_running(&self, calls: i64) {
        self.running.store(self.running.load(Relaxed).wrapping_add_signed(calls), Relaxed);
    }

    fn file(&self, registry: &mut Registry) {
        for ((calls, filed), reason) in self.untimed.iter().zip(&self.filed).zip(UNTIMED_REASONS) {
            let calls = calls.load(Relaxed);
            let new = calls - filed.swap(calls, Relaxed);
            if new > 0 {
                registry.tally_of(self.node).count_untimed(reason, new);
            }
        }
    }
}

impl Mail {
    #[inline]
    pub(crate) fn post_ended(&mut self, ended: Ended) {
        self.ended.push(ended);
        self.file_if_many();
    }

    pub(crate) fn post_part(&mut self, claim: Claim, reason: Reason) {
        self.unmeasured_parts.push((claim, reason));
        self.file_if_many();
    }

    #[inline]
    fn file_if_many(&mut self) {
        if self.ended.len() + self.unmeasured_parts.len() >= ENDED_BATCH {
            self.file();
        }
    }

    /// Files what needs no reading.
    fn file(&mut self) {
        if self.ended.is_empty() && self.unmeasured_parts.is_empty() {
            return;
        }
        let mut registry = registry();
        for Ended { ticket, host, unmeasured } in self.ended.drain(..) {
            let Some(tally) = registry.tally(ticket) else { continue };
            tally.count(ticket, Some(host));
            if let Some(reason) = unmeasured {
                tally.settle_unmeasured(ticket, reason);
            }
        }
        for (claim, reason) in self.unmeasured_parts.drain(..) {
            claim.settle(&mut registry, Err(reason));
        }
    }

    fn waits_for_gpu(&self) -> bool {
        !(self.event_spans.is_empty() && self.expected.is_empty() && self.trace.is_empty())
    }
}

impl Outbox {
    pub(crate) fn open(thread: u64) -> Arc<Self> {
        let outbox = Arc::new(Self {
            thread,
            mail: Mutex::default(),
            host_log: HostLog::new(),
            counters: Mutex::default(),
        });
        lock(&OUTBOXES).push(Arc::clone(&outbox));
        outbox
    }

    #[inline]
    pub(crate) fn mail(&self) -> MutexGuard<'_, Mail> {
        lock(&self.mail)
    }

    #[inline]
    pub(crate) fn log(&self, call: HostCall) {
        if self.host_log.add(call) {
            self.file_host_log();
        }
    }

    #[cold]
    fn file_host_log(&self) {
        let _errno = KeepErrno::new();
        self.host_log.file(&mut registry());
    }

    pub(crate) fn counters_for(&self, node: NodeId) -> Arc<Counters> {
        let (running, untimed, filed) = Default::default();
        let counters = Arc::new(Counters { node, running, untimed, filed });
        lock(&self.counters).push(Arc::clone(&counters));
        counters
    }

    /// For a thread that is ending, whose calls that are still running will never return.
    pub(crate) fn close(&self) {
        let waits_for_gpu = {
            let mut mail = self.mail();
            mail.file();
            mail.waits_for_gpu()
        };
        self.file_host_log();
        for counters in lock(&self.counters).drain(..) {
            let mut registry = registry();
            counters.file(&mut registry);
            let running = counters.running.load(Relaxed);
            registry.tally_of(counters.node).count_untimed(Reason::StillRunning, running);
        }
        if !waits_for_gpu {
            lock(&OUTBOXES).retain(|outbox| outbox.thread != self.thread);
        }
    }

    /// Files each thread's ended calls, and has `take` drain the rest of its mail.
    pub(super) fn empty_all(mut take: impl FnMut(u64, &mut Mail)) {
        let mut outboxes = Vec::new();
        lock(&OUTBOXES).retain(|outbox| {
            let has_thread = Arc::strong_count(outbox) > 1;
            outboxes.push(Arc::clone(outbox));
            has_thread
        });
        // Swapped, so that the thread is held up for no time and gets vectors with room back.
        let mut mail = Mail::default();
        for outbox in outboxes {
            let mut posted = outbox.mail();
            mail.ended.reserve(posted.ended.len());
            mail.event_spans.reserve(posted.event_spans.len());
            std::mem::swap(&mut mail, &mut posted);
            drop(posted);
            mail.file();
            take(outbox.thread, &mut mail);
        }
    }

    /// Files the untimed calls, and returns the node of each call that is running.
    pub(super) fn read_counters() -> Vec<NodeId> {
        let outboxes = lock(&OUTBOXES).clone();
        let mut running = Vec::new();
        for outbox in outboxes {
            // With the mail locked, a call is either running or ended, and not both.
            let mut mail = outbox.mail();
            mail.file();
            let all_counters = lock(&outbox.counters);
            let mut registry = registry();
            outbox.host_log.file(&mut registry);
            for counters in &*all_counters {
                counters.file(&mut registry);
                running.extend((0..counters.running.load(Relaxed)).map(|_| counters.node));
            }
        }
        running
    }
}
