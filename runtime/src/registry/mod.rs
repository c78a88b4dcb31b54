//! The figures so far, for each node of the call tree.

mod notes;
mod paths;
mod snapshot;
mod tally;
mod ticket;
mod timeline;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard};

pub(crate) use paths::{Destination, Node, NodeId, find_node};
#[cfg(target_os = "linux")]
pub(crate) use snapshot::report_of_no_calls;
pub(crate) use tally::{Sample, Source, Tally, Work};
pub(crate) use ticket::{Phase, Ticket};
pub(crate) use timeline::{GpuClock, Recorder, SpanId};

use crate::clock::Tick;
use crate::sync::lock;

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| Mutex::new(Registry::new()));
/// How often the registry has been reset. It changes only while the registry is locked.
static EPOCH: AtomicU32 = AtomicU32::new(0);

pub(crate) struct Registry {
    since: Tick,
    tallies: Vec<Option<Box<Tally>>>,
    pub(crate) timeline: Recorder,
    /// Stamps that a full ring overwrote.
    pub(crate) lost_stamps: u64,
}

pub(crate) fn registry() -> MutexGuard<'static, Registry> {
    lock(&REGISTRY)
}

/// Starts the wall clock of the report.
pub(crate) fn start_clock() {
    LazyLock::force(&REGISTRY);
}

#[inline]
pub(crate) fn epoch() -> u32 {
    EPOCH.load(Ordering::Relaxed)
}

impl Registry {
    fn new() -> Self {
        let since = Tick::now();
        Self { since, tallies: Vec::new(), timeline: Recorder::new(since), lost_stamps: 0 }
    }

    /// Forgets all figures. Calls that began earlier are dropped as they come in.
    pub(crate) fn reset(&mut self) {
        *self = Self::new();
        EPOCH.fetch_add(1, Ordering::Relaxed);
    }

    /// The tally that a call belongs to, unless it began before the last reset.
    #[inline]
    pub(crate) fn tally(&mut self, ticket: Ticket) -> Option<&mut Tally> {
        (ticket.epoch == epoch()).then(|| self.tally_of(ticket.node))
    }

    #[inline]
    pub(crate) fn tally_of(&mut self, node: NodeId) -> &mut Tally {
        if !matches!(self.tallies.get(node.index()), Some(Some(_))) {
            self.add_tally(node);
        }
        self.tallies[node.index()].get_or_insert_default()
    }

    #[cold]
    fn add_tally(&mut self, node: NodeId) {
        self.tallies.resize_with(self.tallies.len().max(node.index() + 1), || None);
        self.tallies[node.index()] = Some(Box::default());
    }

    /// The timeline that a call belongs to, unless it began before the last reset.
    pub(crate) fn timeline_of(&mut self, ticket: Ticket) -> Option<&mut Recorder> {
        (ticket.epoch == epoch()).then_some(&mut self.timeline)
    }
}
