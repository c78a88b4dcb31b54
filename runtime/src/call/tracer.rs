//! Logs what a thread queues during traced calls, for the collector to match with kernel records.

use super::activity::{Activity, Mark};
use crate::collect::{self, Mail, Outbox, TRACE_BACKLOG, TraceItem};
use crate::cuda::StreamName;
use crate::cuda::cupti::{Cupti, Operation, Queues};
use crate::registry::Ticket;

/// A call that is traced only for `busy` is let go after this many operations, so that one long
/// outer call does not slow the whole run.
pub(super) const LONGEST_OPTIONAL: u64 = 16_384;

pub(super) struct OpenTrace {
    call: u64,
    since: Mark,
    /// Events give its GPU time, as long as its work stays on one stream.
    optional: bool,
}

#[derive(Default)]
pub(super) struct Tracer {
    open: Vec<OpenTrace>,
}

impl Tracer {
    #[inline]
    pub(super) fn is_tracing(&self) -> bool {
        !self.open.is_empty()
    }

    #[inline]
    pub(super) fn traces(&self, call: u64) -> bool {
        self.open.iter().rev().any(|open| open.call == call)
    }

    pub(super) fn open(
        &mut self,
        cupti: &Cupti,
        outbox: &Outbox,
        (call, ticket): (u64, Ticket),
        since: Mark,
        optional: bool,
    ) {
        if TRACE_BACKLOG.has_room() && (self.is_tracing() || cupti.use_records()) {
            self.open.push(OpenTrace { call, since, optional });
            outbox.mail().post_trace(TraceItem::Open { call, ticket });
            collect::wake();
        }
    }

    /// Posts the [`TraceItem::Close`] of a call.
    pub(super) fn close(&mut self, mail: &mut Mail, call: u64, close: TraceItem) {
        self.open.retain(|open| open.call != call);
        mail.post_trace(close);
        if !self.is_tracing() {
            Cupti::leave_records();
        }
    }

    pub(super) fn note(
        &mut self,
        outbox: &Outbox,
        activity: &Activity,
        operation: Operation,
        runs_on: Option<StreamName>,
    ) {
        let Operation { mut queues, correlation, .. } = operation;
        if queues == Queues::Kernel && activity.capture.is_some() {
            // It may be on a fork of the capture, and then has no record.
            queues = Queues::Transfer;
        }
        outbox.mail().post_trace(match runs_on {
            Some(stream) => {
                TraceItem::Work { correlation, queues, stream, buffers_lent: Cupti::buffers_lent() }
            }
            None => TraceItem::Cancel { correlation },
        });
        let is_full = !TRACE_BACKLOG.has_room();
        self.abandon(outbox, |open| {
            let seen = activity.since(open.since);
            is_full
                || (open.optional
                    && seen.operations > LONGEST_OPTIONAL
                    && seen.only_stream.is_some())
        });
    }

    pub(super) fn abandon(&mut self, outbox: &Outbox, mut which: impl FnMut(&OpenTrace) -> bool) {
        while let Some(call) = self.open.iter().find(|open| which(open)).map(|open| open.call) {
            self.close(
                &mut outbox.mail(),
                call,
                TraceItem::Close { call, claim: None, busy: None },
            );
        }
    }
}
