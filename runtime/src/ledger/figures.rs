//! The figures so far: a tally for each node of the call tree, and the timeline.

use super::tally::{Tally, Ticket};
use super::timeline::Recorder;
use crate::clock::Tick;
use crate::cuda::StreamLabel;
use crate::tree::Node;

pub(super) struct Figures {
    /// Calls that began earlier are dropped as they come in.
    pub(super) since: Tick,
    pub(super) tallies: Vec<Option<Box<Tally>>>,
    pub(super) recorder: Option<Recorder>,
}

impl Figures {
    pub(super) fn new(since: Tick, has_timeline: bool) -> Self {
        Self { since, tallies: Vec::new(), recorder: has_timeline.then(|| Recorder::new(since)) }
    }

    #[inline]
    pub(super) fn tally(&mut self, ticket: Ticket) -> Option<&mut Tally> {
        (ticket.began >= self.since).then(|| self.tally_of(ticket.node))
    }

    #[inline]
    pub(super) fn tally_of(&mut self, node: &Node) -> &mut Tally {
        if self.tallies.len() <= node.index {
            self.tallies.resize_with(node.index + 1, || None);
        }
        self.tallies[node.index].get_or_insert_with(Tally::boxed)
    }

    pub(super) fn timeline(&mut self, ticket: Ticket) -> Option<&mut Recorder> {
        self.recorder.as_mut().filter(|_| ticket.began >= self.since)
    }

    pub(super) fn add_stream(&mut self, ticket: Ticket, stream: StreamLabel) {
        if let Some(tally) = self.tally(ticket) {
            tally.add_stream(stream);
        }
    }
}
