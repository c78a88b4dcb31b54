//! A call's claim on a GPU time that is not known yet.

use std::sync::{Arc, Mutex, PoisonError};

use crate::registry::{Registry, Sample, Source, SpanId, Ticket, Work};
use crate::report::{Nanos, Reason};
use crate::sync::lock;

/// A sum whose parts are read at different times. The last part to come in files it.
#[derive(Default)]
pub(crate) struct Joint<T>(Arc<Mutex<T>>);

impl<T> Joint<T> {
    pub(crate) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    /// Returns the sum if this was the last part.
    fn add(self, part: impl FnOnce(&mut T)) -> Option<T> {
        part(&mut lock(&self.0));
        Arc::into_inner(self.0).map(|sum| sum.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The GPU time of an async call, over its polls.
#[derive(Default)]
pub(crate) struct PollSum {
    sample: Option<Sample>,
    failure: Option<Reason>,
}

/// A traced call's busy time, which comes from records, and its span, which may come from events.
#[derive(Default)]
pub(crate) struct BusySum {
    busy: Nanos,
    span: PollSum,
}

impl Joint<BusySum> {
    pub(super) fn add_busy(
        self,
        registry: &mut Registry,
        ticket: Ticket,
        busy: Result<Nanos, Reason>,
    ) {
        self.add_and_file(registry, ticket, |sum| match busy {
            Ok(busy) => sum.busy += busy,
            Err(reason) => sum.span.add(Err(reason)),
        });
    }

    /// For a call that has a part without records.
    pub(crate) fn spoil(&self) {
        lock(&self.0).span.add(Err(Reason::NoRecords));
    }

    fn add_and_file(
        self,
        registry: &mut Registry,
        ticket: Ticket,
        part: impl FnOnce(&mut BusySum),
    ) {
        if let Some(BusySum { busy: busy @ Nanos(1..), span }) = self.add(part)
            && let Ok(span) = span.total()
            && let Some(tally) = registry.tally(ticket)
        {
            tally.add_busy(ticket, busy, span);
        }
    }
}

/// What to do with the GPU time of a call, or of one poll of an async call.
pub(crate) struct Claim {
    pub(crate) ticket: Ticket,
    pub(crate) work: Work,
    pub(crate) polls: Option<Joint<PollSum>>,
    pub(crate) busy: Option<Joint<BusySum>>,
    pub(crate) on_timeline: Option<SpanId>,
}

impl Claim {
    pub(super) fn settle(self, registry: &mut Registry, mut outcome: Result<Sample, Reason>) {
        if let Some(busy) = self.busy {
            busy.add_and_file(registry, self.ticket, |sum| sum.span.add(outcome));
        }
        if let Some(polls) = self.polls {
            let Some(sum) = polls.add(|sum| sum.add(outcome)) else {
                return;
            };
            outcome = sum.total();
        }
        if let Some(tally) = registry.tally(self.ticket) {
            tally.settle(self.ticket, outcome, self.work);
        }
    }
}

impl PollSum {
    fn total(&self) -> Result<Sample, Reason> {
        self.failure.map_or(self.sample.ok_or(Reason::NoGpuWork), Err)
    }

    fn add(&mut self, poll: Result<Sample, Reason>) {
        match poll {
            Ok(Sample { gpu, source }) => {
                let sum = self.sample.get_or_insert(Sample { gpu: Nanos(0), source });
                sum.gpu += gpu;
                if source == Source::Records {
                    sum.source = source;
                }
            }
            Err(Reason::NoGpuWork) => {}
            Err(Reason::Cancelled) => self.failure = Some(Reason::Cancelled),
            Err(reason) => self.failure = self.failure.or(Some(reason)),
        }
    }
}
