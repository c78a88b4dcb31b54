//! The end of a call: posts it for the collector.

use super::frame::{Method, State, Timing};
use super::future::Polls;
use super::reading::Reading;
use super::thread::Thread;
use crate::clock::Tick;
use crate::collect::{self, Claim, Ended, EventSpan, Joint, TraceItem};
use crate::cuda::cupti;
use crate::process::{self, KeepErrno};
use crate::registry::{Work, registry};
use crate::report::Reason;
use crate::settings::settings;

/// Ends the call or the declaration that has this serial.
pub(super) fn end_call(serial: u64) {
    end(serial, None);
}

/// With `polls`, the serial is that of one poll of an async call.
#[inline(always)]
pub(super) fn end(serial: u64, polls: Option<&mut Polls>) {
    if process::is_forked_child() {
        return;
    }
    Thread::with(|thread| {
        match thread.frames.last() {
            Some(last) if last.serial == serial && last.state == State::Skipped => {
                thread.pop_frame()
            }
            Some(last) if last.serial == serial => thread.end_innermost(serial, polls),
            _ => thread.end_out_of_order(serial, polls),
        }
        thread.declared.remove(serial);
    });
}

impl Thread {
    #[inline(always)]
    fn pop_frame(&mut self) {
        #[cfg(feature = "nvtx")]
        super::ranges::pop();
        self.frames.pop();
    }

    /// A `scope!` guard may be dropped before a later one. A declaration has no frame at all.
    #[inline(never)]
    fn end_out_of_order(&mut self, serial: u64, polls: Option<&mut Polls>) {
        let Some(place) = self.frames.iter().rposition(|frame| frame.serial == serial) else {
            return;
        };
        let is_skipped = self.frames[place].state == State::Skipped;
        let timed =
            self.frames[place..].iter().filter(|frame| frame.state != State::Skipped).count();
        self.frames[place..].rotate_left(1);
        if is_skipped {
            return self.pop_frame();
        }
        let place = self.timings.len() - timed;
        self.timings[place..].rotate_left(1);
        self.end_innermost(serial, polls);
    }

    #[inline(never)]
    fn end_innermost(&mut self, serial: u64, polls: Option<&mut Polls>) {
        let now = Tick::now();
        let _errno = KeepErrno::new();
        self.pop_frame();
        let Some(timing) = self.timings.last() else {
            return;
        };
        let reason = match timing.method {
            Method::Unmeasured(reason) => Some(reason),
            Method::Quiet if self.activity.since(timing.since).operations == 0 => {
                Some(Reason::NoGpuWork)
            }
            Method::Quiet | Method::Gpu(_) => None,
        };
        if reason.is_none() || polls.is_some() || self.name.is_some() {
            return self.post(serial, polls, now);
        }
        let ended =
            Ended { ticket: timing.ticket, host: now.since(timing.began), unmeasured: reason };
        let mut mail = self.outbox.mail();
        self.places[timing.place].counters.add_running(-1);
        mail.ended.push(ended);
        mail.file_if_many();
        // It owns nothing, and this saves asking.
        std::mem::forget(self.timings.pop());
    }

    #[inline(never)]
    fn post(&mut self, serial: u64, mut polls: Option<&mut Polls>, now: Tick) {
        let Some(timing) = &self.timings.pop() else {
            return;
        };
        let Timing { place, ticket, began, .. } = *timing;
        let (work, entered) = match &timing.method {
            Method::Gpu(gpu) => (gpu.work, gpu.entered),
            Method::Unmeasured(_) | Method::Quiet => {
                (polls.as_ref().map_or_else(Work::default, |polls| polls.work), began)
            }
        };
        let is_traced = self.tracer.traces(serial);
        let is_whole_call = polls.as_ref().is_none_or(|polls| polls.is_only_poll());
        let reading = self.reading(timing, is_traced, is_whole_call, now);
        let on_timeline = self.name.clone().and_then(|name| {
            registry().timeline_of(ticket)?.add_call(ticket, (self.id, name), entered, now)
        });

        let host = now.since(began);
        let unmeasured = reading.as_ref().err().copied();
        let mut mail = self.outbox.mail();
        self.places[place].counters.add_running(-1);
        let busy = if let Some(polls) = &mut polls {
            polls.add(host, is_traced, unmeasured)
        } else {
            mail.ended.push(Ended { ticket, host, unmeasured });
            (is_traced && unmeasured.is_none() && !ticket.phase.is_warmup()).then(Joint::default)
        };
        let new_claim = || Claim {
            ticket,
            work,
            polls: polls.as_ref().map(|polls| polls.share()),
            busy: busy.as_ref().map(Joint::share),
            on_timeline,
        };
        let (mut waits_in, mut claim) = (None, None);
        match reading {
            Ok(Reading::Events(markers)) => {
                waits_in = Some(markers.context);
                mail.post_span(EventSpan { claim: new_claim(), markers });
            }
            Ok(Reading::Records) => claim = Some(new_claim()),
            Err(Reason::NoGpuWork) => {}
            Err(reason) => {
                mail.unmeasured_parts.extend(polls.is_some().then(|| (new_claim(), reason)))
            }
        }
        // A function that is timed from records will need them again soon.
        let keeps_records = claim.is_some() || settings().kernels;
        if is_traced {
            self.tracer.close(&mut mail, serial, TraceItem::Close { call: serial, claim, busy });
        }
        mail.file_if_many();
        drop(mail);

        let cupti = cupti::watching();
        if let Some(cupti) =
            cupti.filter(|_| is_traced && !keeps_records && !self.tracer.is_tracing())
        {
            cupti.stop_unused_records();
        }
        if let Some(context) = waits_in {
            context.keep();
        }
        if waits_in.is_some() || is_traced {
            collect::wake();
            if (cupti.is_none() || collect::is_behind()) && self.markers.is_reading_due(now) {
                collect::read_during_call(waits_in);
            }
        }
    }
}
