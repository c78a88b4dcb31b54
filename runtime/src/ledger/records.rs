//! Matches activity records with the launches that made them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::calls::PartKey;
use super::kernels::Stretch;
use super::tally::Ticket;
use crate::clock::{Interval, Tick};
use crate::cuda::cupti::{Delivery, Queues, Record, WorkKind};
use crate::log::{Executable, Launch, NodeKind};
use crate::report::{Nanos, Reason};

/// A record whose launch has not been logged after this long has none.
const UNCLAIMED_LIFE: Nanos = Nanos(500_000_000);

/// A launch that waits for its records.
pub(super) struct Operation {
    pub(super) at: Tick,
    pub(super) launch: Launch,
    /// The parts that it belongs to, innermost first.
    pub(super) owners: Vec<PartKey>,
    pub(super) launcher: Launcher,
    pub(super) graph: Option<Arc<Executable>>,
    /// One for each call that the graph repeats.
    pub(super) replays: Vec<Ticket>,
}

/// Whose kernels a launch's are.
#[derive(Clone, Copy)]
pub(super) enum Launcher {
    Call(Ticket),
    Outside(WorkKind, Stretch),
    /// They are nobody's to list.
    Unknown,
}

impl Operation {
    /// The innermost call that the graph repeats, if the record is from one.
    pub(super) fn launcher_of(&self, record: &Record) -> Launcher {
        let call = self
            .graph
            .as_ref()
            .and_then(|graph| graph.nodes[*graph.places.get(&record.graph_node)?].call);
        call.map_or(self.launcher, |call| {
            self.replays.get(call).copied().map_or(Launcher::Unknown, Launcher::Call)
        })
    }

    fn weight(&self) -> usize {
        1 + self.replays.len()
    }
}

/// What came of an operation.
pub(super) struct Outcome {
    /// Those that have times.
    pub(super) records: Vec<(Interval, Record)>,
    /// Whether they cover all that it did.
    pub(super) is_whole: bool,
    /// Why CUPTI gave a record without times.
    pub(super) failure: Option<Reason>,
}

impl Outcome {
    pub(super) fn span(&self) -> Option<Interval> {
        let intervals = self.records.iter().map(|&(interval, _)| interval);
        intervals.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
    }
}

#[derive(Default)]
struct Delivered {
    records: Vec<Record>,
    /// `None` once its launch is known.
    unclaimed_since: Option<Tick>,
}

pub(super) struct Records {
    by_correlation: FxHashMap<u32, Delivered>,
    complete_through: u32,
    damaged_through: u32,
    /// Why records have no times, since they were last taken by force.
    pub(super) untimed_because: Reason,
    /// Operations, their replays and records.
    held: usize,
    swept_at: Tick,
    /// How many kernels in a row have had no record at all.
    pub(super) missing_in_a_row: usize,
}

impl Records {
    pub(super) fn new() -> Self {
        Self {
            by_correlation: FxHashMap::default(),
            complete_through: 0,
            damaged_through: 0,
            untimed_because: Reason::NoRecords,
            held: 0,
            swept_at: Tick::default(),
            missing_in_a_row: 0,
        }
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    pub(super) fn expect(&mut self, operation: &Operation) {
        self.held += operation.weight();
        self.by_correlation.entry(operation.launch.correlation).or_default().unclaimed_since = None;
    }

    pub(super) fn add(&mut self, delivery: Delivery, now: Tick) {
        self.held += delivery.records.len();
        for record in delivery.records {
            let new = || Delivered { records: Vec::new(), unclaimed_since: Some(now) };
            self.by_correlation.entry(record.correlation).or_insert_with(new).records.push(record);
        }
        (self.complete_through, self.damaged_through) =
            (delivery.complete_through, delivery.damaged_through);
        if now.since(self.swept_at) > UNCLAIMED_LIFE {
            self.swept_at = now;
            let is_stale = |_: &u32, delivered: &mut Delivered| {
                delivered.unclaimed_since.is_some_and(|since| now.since(since) > UNCLAIMED_LIFE)
            };
            let stale = self.by_correlation.extract_if(is_stale);
            self.held -= stale.map(|(_, delivered)| delivered.records.len()).sum::<usize>();
        }
    }

    pub(super) fn forget_unclaimed(&mut self) {
        self.by_correlation.clear();
        self.held = 0;
    }

    /// Whether no more of its records can come.
    pub(super) fn are_in(&self, Operation { launch, .. }: &Operation) -> bool {
        let has_one = || {
            self.by_correlation.get(&launch.correlation).is_some_and(|it| !it.records.is_empty())
        };
        launch.buffers_lent <= self.complete_through
            || (matches!(launch.queues, Queues::Kernel | Queues::Cooperative) && has_one())
    }

    pub(super) fn take(&mut self, operation: &Operation) -> Outcome {
        let launch = &operation.launch;
        let all = self.by_correlation.remove(&launch.correlation).unwrap_or_default().records;
        self.held -= operation.weight() + all.len();
        let is_damaged = self.damaged_through > 0 && launch.buffers_lent <= self.damaged_through;
        let is_whole = match (launch.queues, &operation.graph) {
            (Queues::Kernel | Queues::Cooperative, _) => !all.is_empty(),
            (Queues::Graph, Some(graph)) => unrecorded_nodes(graph, &all).next().is_none(),
            (Queues::Graph, None) => false,
            _ => !is_damaged,
        };
        if launch.queues == Queues::Kernel {
            self.missing_in_a_row =
                if all.is_empty() && !is_damaged { self.missing_in_a_row + 1 } else { 0 };
        }
        let are_timed = all.iter().all(|record| record.interval.is_some());
        // Work that is still going to finish is bounded by what follows it, like any with no record.
        let failure =
            Some(self.untimed_because).filter(|&why| !are_timed && why != Reason::NoRecords);
        let records = all.into_iter().filter_map(|record| Some((record.interval?, record)));
        Outcome { records: records.collect(), is_whole: is_whole && are_timed, failure }
    }
}

/// The places of the nodes that may have taken time and have no record, such as host functions and loops.
pub(super) fn unrecorded_nodes<'a, 'b>(
    graph: &'a Executable,
    records: impl IntoIterator<Item = &'b Record>,
) -> impl Iterator<Item = usize> + 'a {
    let mut has_record = vec![false; graph.nodes.len()];
    for record in records {
        graph.places.get(&record.graph_node).inspect(|&&place| has_record[place] = true);
    }
    (0..graph.nodes.len())
        .filter(move |&place| !has_record[place] && graph.nodes[place].kind == NodeKind::Work)
}
