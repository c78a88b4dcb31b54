//! Async calls. Each poll is timed as a call of its own and the times are summed, so what other
//! tasks do in between is left out.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::frame::State;
use super::placement::Placement;
use super::thread::Thread;
use super::tracer::LONGEST_OPTIONAL;
use super::{Call, StreamChoice, label, leave};
use crate::collect::{BusySum, Claim, Ended, Joint, PollSum};
use crate::process;
use crate::registry::{Node, Ticket, Work};
use crate::report::{Nanos, Reason};
use crate::stream::HeldStream;

/// The state of an async call between polls.
pub struct AsyncCall {
    stream: Option<HeldStream>,
    stream_is_named: bool,
    /// `None` if the call is not in the tree.
    node: Option<&'static Node>,
    /// `None` if it is not measured, or has ended.
    polls: Option<Polls>,
}

/// What the polls of a measured call add up to.
pub(super) struct Polls {
    ticket: Ticket,
    work: Work,
    count: u64,
    /// Its operations so far. A poll counts as some too, since it turns records on and off.
    length: u64,
    is_complete: bool,
    host: Nanos,
    gpu: Joint<PollSum>,
    /// If the first poll is traced, all are, until the call proves long.
    busy: Option<Joint<BusySum>>,
}

impl Polls {
    pub(super) fn is_traced(&self) -> bool {
        self.busy.is_some()
    }

    pub(super) fn is_only_poll(&self) -> bool {
        self.count == 0 && self.is_complete
    }

    pub(super) fn share(&self) -> Joint<PollSum> {
        self.gpu.share()
    }

    /// Adds a poll that has ended. Returns the sum that its busy time goes to, if it has one.
    pub(super) fn add(
        &mut self,
        host: Nanos,
        operations: u64,
        is_traced: bool,
        unmeasured: Option<Reason>,
    ) -> Option<Joint<BusySum>> {
        if self.count == 0 && is_traced && !self.ticket.phase.is_warmup() {
            self.busy = Some(Joint::default());
        }
        self.count += 1;
        self.host += host;
        self.length += operations + 16;
        let has_work = unmeasured != Some(Reason::NoGpuWork);
        let lacks_records = has_work && (!is_traced || unmeasured.is_some());
        if let Some(busy) = self.busy.take_if(|_| lacks_records || self.length > LONGEST_OPTIONAL) {
            busy.spoil();
        }
        self.busy.as_ref().filter(|_| has_work).map(Joint::share)
    }
}

impl Call<'_> {
    /// Takes what an async call needs to keep. Its polls are timed by [`Timed`].
    #[must_use]
    pub fn detach(&self) -> AsyncCall {
        let mut call = AsyncCall::OFF;
        if let StreamChoice::Parameter(stream) | StreamChoice::Named(stream) = self.stream {
            call.stream = Some(stream.hold());
            call.stream_is_named = matches!(self.stream, StreamChoice::Named(_));
        }
        label::with_text(self.label, |label| {
            Thread::with(|thread| {
                let Some(place) = thread.admit(self, label) else {
                    return;
                };
                call.node = Some(thread.places[place].node);
                if thread.skips(place, self) {
                    return;
                }
                thread.places[place].node.open_futures.fetch_add(1, Relaxed);
                call.polls = Some(Polls {
                    ticket: thread.ticket(place, false),
                    work: self.work(),
                    count: 0,
                    length: 0,
                    is_complete: false,
                    host: Nanos(0),
                    gpu: Joint::default(),
                    busy: None,
                });
            })
        });
        call
    }
}

impl AsyncCall {
    /// A call that is not timed.
    pub const OFF: Self = Self { stream: None, stream_is_named: false, node: None, polls: None };

    /// Times each poll of `body`.
    pub fn time<F: Future>(self, body: F) -> Timed<F> {
        Timed { body, call: self }
    }

    /// Returns the serial that ends the poll.
    fn begin_poll(&self, thread: &mut Thread) -> u64 {
        let stream = match &self.stream {
            Some(stream) if self.stream_is_named => StreamChoice::Named(stream.borrow()),
            Some(stream) => StreamChoice::Parameter(stream.borrow()),
            None => StreamChoice::Unknown,
        };
        let serial = thread.next_serial();
        thread.declare(serial, &stream);
        match (self.node, &self.polls) {
            (Some(node), Some(polls)) => {
                let place = thread.places.of(&thread.outbox, node);
                let placement = match thread.placement(place, &stream) {
                    // A replay is one call, so it gets one pair of stamps.
                    Placement::Graph(_) if polls.count > 0 => {
                        Placement::Unmeasured(Reason::Captured)
                    }
                    placement => placement,
                };
                thread.start(serial, place, polls.ticket, || polls.work, placement, Some(polls));
            }
            (Some(node), None) => thread.push_frame(serial, node, State::Skipped),
            (None, _) => {}
        }
        serial
    }

    fn end(&mut self) {
        let Some(Polls { ticket, work, is_complete, host, gpu, busy, .. }) = self.polls.take()
        else {
            return;
        };
        self.node.inspect(|node| _ = node.open_futures.fetch_sub(1, Relaxed));
        let claim = Claim { ticket, work, polls: Some(gpu), busy, on_timeline: None };
        // This part adds nothing to a call that completed. Its polls hold the rest.
        let reason = if is_complete { Reason::NoGpuWork } else { Reason::Cancelled };
        if process::is_forked_child() {
            return;
        }
        Thread::with(|thread| {
            let mut mail = thread.outbox.mail();
            mail.post_ended(Ended { ticket, host, unmeasured: None });
            mail.post_part(claim, reason);
        });
    }
}

impl Drop for AsyncCall {
    fn drop(&mut self) {
        self.end();
    }
}

/// Ends a poll, even one that panics.
struct PollGuard<'a> {
    call: &'a mut AsyncCall,
    serial: u64,
    is_last: bool,
}

impl Drop for PollGuard<'_> {
    fn drop(&mut self) {
        let mut polls = self.call.polls.as_mut();
        if let Some(polls) = &mut polls {
            polls.is_complete = self.is_last;
        }
        leave::end(self.serial, polls);
        if self.is_last {
            self.call.end();
        }
    }
}

pin_project_lite::pin_project! {
    /// A future whose polls are timed.
    pub struct Timed<F> {
        #[pin]
        body: F,
        call: AsyncCall,
    }
}

impl<F: Future> Future for Timed<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let has_effect =
            (this.call.node.is_some() || this.call.stream_is_named) && process::enabled();
        let serial =
            has_effect.then(|| Thread::with(|thread| this.call.begin_poll(thread))).flatten();
        let mut guard = serial.map(|serial| PollGuard { call: this.call, serial, is_last: true });
        let poll = this.body.poll(context);
        if let Some(guard) = &mut guard {
            guard.is_last = poll.is_ready();
        }
        poll
    }
}
