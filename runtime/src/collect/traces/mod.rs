//! Calls that wait for their kernel records.
//!
//! Each thread posts a log of its traced calls and what they queued. The log is replayed here as
//! the records arrive, so a call of any length needs bounded memory.

mod coverage;
mod traced_call;

use std::collections::VecDeque;

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use self::traced_call::{Operation, TracedCall};
use super::{BusySum, Claim, Joint, Mail, TRACE_BACKLOG};
use crate::clock::Tick;
use crate::cuda::cupti::{self, Cupti, Delivery, Queues, Record};
use crate::cuda::{Context, LiveContext, StreamName};
use crate::registry::{Registry, Ticket, registry};
use crate::report::Reason;
use crate::settings::settings;
use crate::{limits, process};

/// A flush takes about half a millisecond.
const FLUSH_PERIOD: Duration = Duration::from_millis(20);
/// A kernel that runs on and on keeps every record in its buffer from coming back. When others
/// have filled half the backlog behind one, and it has run this long, it is given up.
const GIVE_UP_AFTER: Duration = Duration::from_millis(250);

/// How many items are filed under one lock.
const BATCH: usize = 64;

/// An entry in a thread's log.
pub(crate) enum TraceItem {
    Open {
        call: u64,
        ticket: Ticket,
    },
    Work {
        correlation: u32,
        queues: Queues,
        stream: StreamName,
        buffers_lent: u64,
    },
    /// An open call has another place in the tree now.
    Move {
        call: u64,
        ticket: Ticket,
    },
    /// Expected work that failed, or went into a graph.
    Cancel {
        correlation: u32,
    },
    /// With a claim, the records give the call's GPU time too.
    Close {
        call: u64,
        claim: Option<Claim>,
        busy: Option<Joint<BusySum>>,
    },
}

impl Mail {
    pub(crate) fn post_trace(&mut self, item: TraceItem) {
        // A call that queued nothing need not be logged at all.
        if let TraceItem::Close { call, claim: None, busy: None } = item
            && self
                .trace
                .pop_if(
                    |last| matches!(*last, TraceItem::Open { call: opened, .. } if opened == call),
                )
                .is_some()
        {
            return TRACE_BACKLOG.remove(1);
        }
        TRACE_BACKLOG.add_one();
        self.trace.push(item);
    }
}

#[derive(Default)]
struct Log {
    items: VecDeque<TraceItem>,
    open: Vec<TracedCall>,
    /// Since when its first item has been waiting.
    stuck_since: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Traces {
    logs: FxHashMap<u64, Log>,
    records: FxHashMap<u32, Vec<Record>>,
    last_flush: Option<Instant>,
    /// Why records without times lack them, once a flush has been forced.
    forced_because: Option<Reason>,
    /// The ids of the contexts whose faults have forced one.
    faulted: Vec<u64>,
    had_mail: bool,
    records_on: bool,
}

impl Traces {
    pub(super) fn add(&mut self, thread: u64, mail: &mut Mail) {
        if !mail.expected.is_empty() {
            process::run_before_driver_exits();
        }
        self.records.extend(mail.expected.drain(..).map(|correlation| (correlation, Vec::new())));
        if !mail.trace.is_empty() {
            self.had_mail = true;
            self.logs.entry(thread).or_default().items.extend(mail.trace.drain(..));
        }
    }

    fn has_items(&self) -> bool {
        self.logs.values().any(|log| !log.items.is_empty())
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.records_on || self.has_items()
    }

    /// How many items stand between the calls that have ended and their figures.
    pub(super) fn owed(&self) -> usize {
        let is_owed = |item: &TraceItem| matches!(item, TraceItem::Close { claim, busy, .. } if claim.is_some() || busy.is_some());
        self.logs.values().filter_map(|log| Some(log.items.iter().rposition(is_owed)? + 1)).sum()
    }

    /// Records stay on between the calls of a function that needs them every time.
    pub(super) fn stop_unused_records(&mut self) {
        if let Some(cupti) = cupti::watching() {
            self.records_on = std::mem::take(&mut self.had_mail) || cupti.stop_unused_records();
        }
    }

    pub(super) fn flush_if_due(&mut self) {
        let period = if TRACE_BACKLOG.is_piling_up() { FLUSH_PERIOD / 20 } else { FLUSH_PERIOD };
        if self.last_flush.is_none_or(|last| last.elapsed() >= period) {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        let Some(cupti) = cupti::watching().filter(|_| self.has_items()) else {
            return;
        };
        self.last_flush = Some(Instant::now());
        cupti.flush(false);
        let is_stuck =
            |log: &Log| log.stuck_since.is_some_and(|since| since.elapsed() > GIVE_UP_AFTER);
        if TRACE_BACKLOG.waiting() > limits::TRACE_ITEMS / 2 && self.logs.values().any(is_stuck) {
            cupti.flush(true);
        }
        // After a fault, the buffer with that context's records comes back only by force.
        for context in Context::all() {
            if !self.faulted.contains(&context.id)
                && context.enter().is_some_and(LiveContext::has_faulted)
            {
                self.faulted.push(context.id);
                self.forced_because = Some(Reason::DriverError);
                cupti.flush(true);
            }
        }
    }

    /// Takes the finished records out of buffers that also hold unfinished ones.
    pub(super) fn give_up(&mut self) {
        if let Some(cupti) = cupti::watching().filter(|_| self.has_items()) {
            self.forced_because = Some(Reason::Unfinished);
            cupti.flush(true);
        }
    }

    pub(super) fn read(&mut self, delivery: Delivery) -> bool {
        for record in delivery.records {
            if let Some(records) = self.records.get_mut(&record.correlation) {
                records.push(record);
            }
        }
        if !self.has_items() {
            return false;
        }
        let mut replay = Replay {
            records: &mut self.records,
            complete_through: delivery.complete_through,
            damaged_through: delivery.damaged_through,
            untimed_because: self.forced_because.unwrap_or(Reason::NoRecords),
            clocks: cupti::watching().filter(|_| settings().timeline).and_then(pair_clocks),
        };
        let mut done = 0;
        for log in self.logs.values_mut() {
            let mut batch = BATCH;
            while batch == BATCH {
                let mut registry = registry();
                batch = (0..BATCH).map_while(|_| replay.step(log, &mut registry)).count();
                done += batch;
                if batch > 0 {
                    log.stuck_since = None;
                }
            }
            if !log.items.is_empty() {
                log.stuck_since.get_or_insert_with(Instant::now);
            }
        }
        self.logs.retain(|_, log| !log.items.is_empty() || !log.open.is_empty());
        TRACE_BACKLOG.remove(done);
        done > 0
    }
}

/// One moment on the host's clock and on CUPTI's: the closest of a few tries.
fn pair_clocks(cupti: &Cupti) -> Option<(Tick, u64)> {
    let tries = (0..4).map(|_| {
        let (before, timestamp) = (Tick::now(), cupti.timestamp());
        (Tick::now().since(before), (before, timestamp))
    });
    tries.min_by_key(|&(took, _)| took).map(|(_, pair)| pair)
}

struct Replay<'a> {
    records: &'a mut FxHashMap<u32, Vec<Record>>,
    complete_through: u64,
    damaged_through: u64,
    untimed_because: Reason,
    clocks: Option<(Tick, u64)>,
}

impl Replay<'_> {
    /// Applies the log's first item, unless it still waits for records.
    fn step(&mut self, log: &mut Log, registry: &mut Registry) -> Option<()> {
        if let &TraceItem::Work { correlation, queues, buffers_lent, .. } = log.items.front()? {
            let has_record =
                self.records.get(&correlation).is_some_and(|records| !records.is_empty());
            let is_complete = match queues {
                Queues::Kernel => has_record,
                Queues::Transfer | Queues::Batch => false,
                Queues::Unrecorded | Queues::Ordering => true,
            };
            if !is_complete && buffers_lent > self.complete_through {
                return None;
            }
        }
        match log.items.pop_front()? {
            TraceItem::Open { call, ticket } => log.open.push(TracedCall::new(call, ticket)),
            TraceItem::Work { correlation, queues, stream, buffers_lent } => {
                let to_timeline = self.clocks.map_or(0, |(host, timestamp)| {
                    registry.timeline.position_of(host).wrapping_sub_unsigned(timestamp)
                });
                let records = self.records.remove(&correlation).unwrap_or_default();
                let may_lack_records =
                    self.damaged_through > 0 && buffers_lent <= self.damaged_through;
                let untimed_because = self.untimed_because;
                let operation = Operation {
                    queues,
                    stream,
                    records,
                    to_timeline,
                    may_lack_records,
                    untimed_because,
                };
                for call in &mut log.open {
                    call.add(&operation);
                }
                if let Some(innermost) = log.open.last() {
                    innermost.list_kernels(&operation, registry);
                }
            }
            TraceItem::Move { call, ticket } => {
                if let Some(open) = log.open.iter_mut().find(|open| open.call == call) {
                    open.ticket = ticket;
                }
            }
            TraceItem::Cancel { correlation } => _ = self.records.remove(&correlation),
            TraceItem::Close { call, claim, busy } => {
                if let Some(place) = log.open.iter().rposition(|open| open.call == call) {
                    log.open.remove(place).file(registry, claim, busy);
                }
            }
        }
        Some(())
    }
}
