//! The timed calls that a graph's launch repeats: counted at once, and timed from its nodes' records.

use super::Ledger;
use super::calls::PartKey;
use super::coverage::Coverage;
use super::figures::Figures;
use super::records::{Operation, Outcome, unrecorded_nodes};
use super::tally::{Sample, Source, Ticket};
use crate::clock::Tick;
use crate::cuda::{DeviceHandle, StreamLabel};
use crate::log::Replay;
use crate::report::{Nanos, Reason};

impl<M> Ledger<M> {
    /// They go under the call that owns the launch. Returns the tickets of those that wait for records.
    pub(super) fn count_replays(
        &mut self,
        &Replay { ref graph, launcher, weight }: &Replay,
        owner: Option<PartKey>,
        (began, is_traced): (Tick, bool),
    ) -> Vec<Ticket> {
        let owner = owner.map(|part| &self.calls.calls[self.calls.parts[part].call]);
        // A call that is only counted has no entry, so only its thread knows of it.
        let launcher = match owner {
            Some(owner) if owner.is_grafted || launcher.is_none() => Some(owner.ticket.node),
            _ => launcher,
        };
        let is_in_warmup = owner.is_some_and(|owner| owner.ticket.phase.is_warmup());
        let mut tickets: Vec<Ticket> = Vec::with_capacity(graph.calls.len());
        for call in &graph.calls {
            let caller = call.caller.map(|caller| tickets[caller]);
            let parent = caller.map(|caller| caller.node).or(launcher);
            let node = self.graft(call.node, parent);
            let phase = node.row.next_phase(caller.map_or(is_in_warmup, |it| it.phase.is_warmup()));
            let recursive = parent.is_some_and(|parent| std::ptr::eq(parent, node));
            let mut ticket =
                Ticket { node, phase, recursive, began, weight: weight.max(1), stretch: None };
            if let Some(tally) = self.figures.tally(ticket) {
                tally.count(ticket, None);
                ticket.stretch =
                    Some(tally.kernels_of(ticket).count(weight, is_traced && weight > 0));
                if weight == 0 {
                    tally.settle_unmeasured(ticket, Reason::SampledOut);
                } else if !is_traced {
                    let is_full = self.streams.records.held() >= crate::limits::PENDING_RECORDS / 2;
                    tally.settle_unmeasured(
                        ticket,
                        if is_full { Reason::Backlog } else { Reason::NoRecords },
                    );
                }
            }
            tickets.push(ticket);
        }
        tickets.retain(|_| is_traced && weight > 0);
        tickets
    }
}

pub(super) fn file_replays(operation: &Operation, outcome: &Outcome, figures: &mut Figures) {
    let Some(graph) = operation.graph.as_ref().filter(|_| !operation.replays.is_empty()) else {
        return;
    };
    let owners = |node: usize| {
        std::iter::successors(graph.nodes[node].call, |&call| graph.calls[call].caller)
    };
    let mut calls: Vec<(Coverage, DeviceHandle, bool)> = graph
        .calls
        .iter()
        .map(|call| (Coverage::default(), DeviceHandle::default(), call.is_whole))
        .collect();
    let mut spans = vec![None; calls.len()];
    for &((start, end), ref record) in &outcome.records {
        for call in graph.places.get(&record.graph_node).into_iter().flat_map(|&node| owners(node))
        {
            calls[call].0.add((start, end));
            calls[call].1 = record.device;
            let (first, last) = spans[call].get_or_insert((start, end));
            (*first, *last) = (start.min(*first), end.max(*last));
        }
    }
    if !outcome.is_whole {
        let unrecorded = unrecorded_nodes(graph, outcome.records.iter().map(|(_, record)| record));
        unrecorded.flat_map(owners).for_each(|call| calls[call].2 = false);
    }
    for (place, (busy, device, is_whole)) in calls.into_iter().enumerate() {
        let ticket = operation.replays[place];
        let Some(tally) = figures.tally(ticket) else { continue };
        let Some((start, end)) = spans[place].filter(|_| is_whole || outcome.failure.is_none())
        else {
            tally.settle_unmeasured(ticket, outcome.failure.unwrap_or(Reason::NoRecords));
            continue;
        };
        let (gpu, stream) = (end.since(start), StreamLabel { device, id: operation.launch.stream });
        // A node with no record may have taken any time.
        let doubt = if is_whole { Nanos(0) } else { gpu };
        tally.settle(
            ticket,
            Ok(Sample { gpu, source: Source::Replay, doubt }),
            graph.calls[place].amounts,
        );
        tally.add_stream(stream);
        if is_whole {
            tally.add_busy(ticket, busy.total(), gpu, (Nanos(0), gpu));
        }
        if let Some(timeline) = figures.timeline(ticket)
            && let Some(span) = timeline.add_call(ticket, None, (operation.at, operation.at))
        {
            let on_host = |time| operation.launch.queued.tick_at(time);
            timeline.add_span(span, stream, (on_host(start), on_host(end)));
        }
    }
}
