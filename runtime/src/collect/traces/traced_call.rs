//! One call's span and busy time, built up from its kernel records.

use super::coverage::Coverage;
use crate::collect::{BusySum, Claim, Joint};
use crate::cuda::cupti::{Queues, Record};
use crate::cuda::{StreamLabel, StreamName};
use crate::registry::{GpuClock, Registry, Sample, Source, Ticket};
use crate::report::{Nanos, Reason, StreamUse};
use crate::settings::settings;

/// A driver call with all its records.
pub(super) struct Operation {
    pub(super) queues: Queues,
    pub(super) stream: StreamName,
    pub(super) records: Vec<Record>,
    /// Added to a record's time, gives the timeline's.
    pub(super) to_timeline: i64,
    pub(super) may_lack_records: bool,
    pub(super) untimed_because: Reason,
}

impl Operation {
    fn stream_of(&self, record: &Record) -> StreamLabel {
        StreamLabel { device: record.device, name: self.stream }
    }

    fn on_timeline(&self, (start, end): (u64, u64)) -> (i64, i64) {
        (self.to_timeline.wrapping_add_unsigned(start), self.to_timeline.wrapping_add_unsigned(end))
    }
}

pub(super) struct TracedCall {
    pub(super) call: u64,
    pub(super) ticket: Ticket,
    span: Option<(u64, u64)>,
    busy: Coverage,
    /// Its span on each stream, on the timeline's clock.
    streams: Vec<(StreamLabel, (i64, i64))>,
    failure: Option<Reason>,
    /// Work without records is inside the span only if recorded work comes before and after it.
    begins_unrecorded: bool,
    ends_unrecorded: bool,
}

impl TracedCall {
    pub(super) fn new(call: u64, ticket: Ticket) -> Self {
        Self {
            call,
            ticket,
            span: None,
            busy: Coverage::default(),
            streams: Vec::new(),
            failure: None,
            begins_unrecorded: false,
            ends_unrecorded: false,
        }
    }

    pub(super) fn add(&mut self, operation: &Operation) {
        match (operation.queues, operation.records.is_empty()) {
            (Queues::Kernel, true) => self.failure = Some(operation.untimed_because),
            (Queues::Transfer | Queues::Batch, _) if operation.may_lack_records => {
                self.failure = Some(operation.untimed_because);
            }
            // A graph may hold nothing but host functions.
            (Queues::Unrecorded | Queues::Batch, true) => {
                self.begins_unrecorded |= self.span.is_none();
                self.ends_unrecorded = true;
            }
            _ => {}
        }
        for record in &operation.records {
            let Some(interval) = record.interval else {
                self.failure = Some(operation.untimed_because);
                continue;
            };
            self.ends_unrecorded = false;
            self.busy.add(interval);
            widen(self.span.get_or_insert(interval), interval);
            let (stream, interval) = (operation.stream_of(record), operation.on_timeline(interval));
            if let Some((_, span)) = self.streams.iter_mut().find(|(known, _)| *known == stream) {
                widen(span, interval);
            } else if self.streams.len() < StreamUse::MOST_LISTED {
                self.streams.push((stream, interval));
            }
        }
    }

    /// Records have names only when kernels are to be listed.
    pub(super) fn list_kernels(&self, operation: &Operation, registry: &mut Registry) {
        for record in &operation.records {
            let (Some(name), Some(interval)) = (&record.name, record.interval) else {
                continue;
            };
            if let Some(tally) =
                registry.tally(self.ticket).filter(|_| !self.ticket.phase.is_warmup())
            {
                tally.add_kernel(name.clone(), Nanos(interval.1 - interval.0));
            }
            if let Some(timeline) =
                registry.timeline_of(self.ticket).filter(|_| settings().timeline)
            {
                timeline.add_kernel(
                    name.clone(),
                    operation.stream_of(record),
                    operation.on_timeline(interval),
                );
            }
        }
    }

    pub(super) fn file(
        self,
        registry: &mut Registry,
        claim: Option<Claim>,
        busy: Option<Joint<BusySum>>,
    ) {
        if let Some(busy) = busy {
            busy.add_busy(registry, self.ticket, self.failure.map_or(Ok(self.busy.total()), Err));
        }
        let Some(claim) = claim else { return };
        let outcome = self.sample();
        for &(stream, span) in &self.streams {
            if let Some(tally) = registry.tally(self.ticket) {
                tally.add_stream(stream);
            }
            if let (Ok(_), Some(call)) = (outcome, claim.on_timeline)
                && let Some(timeline) = registry.timeline_of(self.ticket)
            {
                timeline.add_gpu(call, stream, GpuClock::Host, span);
            }
        }
        claim.settle(registry, outcome);
    }

    fn sample(&self) -> Result<Sample, Reason> {
        let unrecorded =
            (self.begins_unrecorded || self.ends_unrecorded).then_some(Reason::NoRecords);
        if let Some(reason) = self.failure.or(unrecorded) {
            return Err(reason);
        }
        let (start, end) = self.span.ok_or(Reason::NoGpuWork)?;
        Ok(Sample { gpu: Nanos(end - start), source: Source::Records })
    }
}

fn widen<T: Ord + Copy>(span: &mut (T, T), (start, end): (T, T)) {
    *span = (span.0.min(start), span.1.max(end));
}
