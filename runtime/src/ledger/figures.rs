//! The figures so far: a tally for each node of the call tree, and the timeline.

use super::outside::OutsideWork;
use super::pace::Pace;
use super::records::{Launcher, Operation, Outcome};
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
    pub(super) outside: OutsideWork,
    pub(super) pace: Pace,
}

impl Figures {
    pub(super) fn new(since: Tick, has_timeline: bool) -> Self {
        let recorder = has_timeline.then(|| Recorder::new(since));
        Self {
            since,
            tallies: Vec::new(),
            recorder,
            outside: OutsideWork::default(),
            pace: Pace::default(),
        }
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

    pub(super) fn note_budget_exceeded(&mut self, at: Tick) {
        self.outside.until.get_or_insert(at.since(self.since));
        self.tallies.iter_mut().flatten().for_each(|tally| tally.note_budget_exceeded());
    }

    /// Gives each record to the innermost call that it belongs to.
    pub(super) fn add_kernels(
        &mut self,
        operation: &Operation,
        outcome: &Outcome,
        are_listed: bool,
    ) {
        for &((start, end), ref record) in &outcome.records {
            let (kernels, stretch) = match operation.launcher_of(record) {
                Launcher::Call(ticket) => {
                    if let Some(timeline) = self.timeline(ticket).filter(|_| are_listed) {
                        let stream =
                            StreamLabel { device: record.device, id: operation.launch.stream };
                        let on_host = |time| operation.launch.queued.tick_at(time);
                        timeline.add_kernel(
                            record.name.clone(),
                            stream,
                            (on_host(start), on_host(end)),
                        );
                    }
                    (self.tally(ticket).map(|tally| tally.kernels_of(ticket)), ticket.stretch)
                }
                Launcher::Outside(kind, stretch) if operation.at >= self.since => {
                    (self.outside.kernels(kind), Some(stretch))
                }
                _ => continue,
            };
            if let Some((kernels, stretch)) = kernels.zip(stretch) {
                kernels.add(stretch, &record.name, end.since(start));
            }
        }
    }

    pub(super) fn add_stream(&mut self, ticket: Ticket, stream: StreamLabel) {
        if let Some(tally) = self.tally(ticket) {
            tally.add_stream(stream);
        }
    }
}
