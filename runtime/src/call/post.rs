//! Posts an ended call, with its claim on a GPU time, for the collector.

use super::frame::{Method, Timing};
use super::future::Polls;
use super::reading::Reading;
use super::thread::Thread;
use crate::clock::Tick;
use crate::collect::{self, Claim, Ended, EventSpan, Joint, TraceItem};
use crate::cuda::{Context, cupti};
use crate::process::KeepErrno;
use crate::registry::{SpanId, Work, registry};
use crate::report::Reason;
use crate::settings::settings;

impl Thread {
    #[inline(never)]
    pub(super) fn post(
        &mut self,
        serial: u64,
        timing: &Timing,
        mut polls: Option<&mut Polls>,
        now: Tick,
    ) {
        let _errno = KeepErrno::new();
        let gpu = self.gpu_timings.pop_if(|_| matches!(timing.method, Method::Gpu));
        let gpu = gpu.as_ref();
        let is_traced = self.tracer.traces(serial);
        let is_whole_call = polls.as_ref().is_none_or(|polls| polls.is_only_poll());
        let reading = self.reading(timing, gpu, is_traced, is_whole_call, now);
        let unmeasured = reading.as_ref().err().copied();
        let on_timeline =
            self.add_to_timeline(timing, gpu.map_or(timing.began, |gpu| gpu.entered), now);

        let mut mail = self.outbox.mail();
        let busy = if let Some(polls) = &mut polls {
            let operations = self.activity.since(timing.since).operations;
            polls.add(now.since(timing.began), operations, is_traced, unmeasured)
        } else {
            self.places[timing.place].counters.add_running(-1);
            mail.post_ended(Ended {
                ticket: timing.ticket,
                host: now.since(timing.began),
                unmeasured,
            });
            let has_busy = is_traced && unmeasured.is_none() && !timing.ticket.phase.is_warmup();
            has_busy.then(Joint::default)
        };
        let new_claim = || Claim {
            ticket: timing.ticket,
            work: gpu.map_or_else(Work::default, |gpu| gpu.work),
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
            Err(reason) if polls.is_some() && reason != Reason::NoGpuWork => {
                mail.post_part(new_claim(), reason);
            }
            Err(_) => {}
        }
        // A function that is timed from records will need them again soon.
        let ends_records = is_traced && claim.is_none() && !settings().kernels;
        if is_traced {
            self.tracer.close(&mut mail, serial, TraceItem::Close { call: serial, claim, busy });
        }
        drop(mail);

        if ends_records && !self.tracer.is_tracing() {
            cupti::watching().map(cupti::Cupti::stop_unused_records);
        }
        if waits_in.is_some() || is_traced {
            self.see_that_it_is_read(waits_in, now);
        }
    }

    fn add_to_timeline(&self, timing: &Timing, entered: Tick, now: Tick) -> Option<SpanId> {
        let thread = (self.id, self.name.clone()?);
        registry().timeline_of(timing.ticket)?.add_call(timing.ticket, thread, entered, now)
    }

    fn see_that_it_is_read(&mut self, context: Option<&'static Context>, now: Tick) {
        if let Some(context) = context {
            context.keep();
        }
        collect::wake();
        if (cupti::watching().is_none() || collect::is_behind()) && self.markers.is_reading_due(now)
        {
            collect::read_during_call(context);
        }
    }
}
