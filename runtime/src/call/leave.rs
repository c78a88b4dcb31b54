//! The end of a call: checks where its work went, queues the end marker, and posts it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::enter::{Method, Timing};
use super::future::Polls;
use super::placement::{Rule, Target, is_capturing};
use super::thread::Thread;
use crate::clock::Tick;
use crate::collect::{self, Claim, Ended, EventSpan, Joint, Tag, TraceItem};
use crate::cuda::{self, Capture, Context, Marker, StreamLabel, cupti};
use crate::process::{self, KeepErrno};
use crate::registry::{SpanId, registry};
use crate::report::Reason;
use crate::settings::settings;

/// Where a call's GPU time will come from.
enum Reading {
    Events {
        context: &'static Context,
        stream: StreamLabel,
        start: Arc<Marker>,
        end: Arc<Marker>,
    },
    Records,
}

/// Ends the call or declaration with this serial, or with `polls` one poll of an async call.
pub(super) fn end(serial: u64, polls: Option<&mut Polls>) {
    if process::is_forked_child() {
        return;
    }
    // The stream may be dropped last here, which has to be after the thread's state is free again.
    let _declared = Thread::with(|thread| {
        // A `scope!` guard may be dropped out of order.
        let place = thread
            .frames
            .iter()
            .rposition(|frame| frame.serial <= serial);
        if let Some(place) = place.filter(|&place| thread.frames[place].serial == serial)
            && let Some(timing) = &thread.frames.remove(place).timing
        {
            thread.end_timing(serial, timing, polls);
        }
        #[cfg(feature = "nvtx")]
        super::ranges::pop();
        thread.declared.remove(serial)
    });
}

impl Thread {
    #[inline]
    fn end_timing(&mut self, serial: u64, timing: &Timing, mut polls: Option<&mut Polls>) {
        let now = Tick::now();
        let _errno = KeepErrno::new();
        let Timing {
            place,
            ticket,
            work,
            entered,
            began,
            ..
        } = *timing;
        let is_traced = timing.wants_records && self.tracer.traces(serial);
        let is_whole_call = polls.as_ref().is_none_or(|polls| polls.is_only_poll());
        let reading = self.reading(timing, is_traced, is_whole_call, now);
        let on_timeline = self.name.clone().and_then(|name| -> Option<SpanId> {
            registry()
                .timeline_of(ticket)?
                .add_call(ticket, (self.id, name), entered, now)
        });

        let host = now.since(began);
        let unmeasured = reading.as_ref().err().copied();
        let mut mail = self.outbox.mail();
        self.places[place].counters.add_running(-1);
        let busy = if let Some(polls) = &mut polls {
            polls.add(host, is_traced, unmeasured)
        } else {
            mail.ended.push(Ended {
                ticket,
                host,
                unmeasured,
            });
            (is_traced && unmeasured.is_none() && !ticket.phase.is_warmup()).then(Joint::default)
        };
        let claim = || Claim {
            ticket,
            work,
            polls: polls.as_ref().map(|polls| polls.share()),
            busy: busy.as_ref().map(Joint::share),
            on_timeline,
        };
        let (mut waits_in, mut record_claim) = (None, None);
        match reading {
            Ok(Reading::Events {
                context,
                stream,
                start,
                end,
            }) => {
                mail.post_span(EventSpan {
                    claim: claim(),
                    context,
                    stream,
                    start,
                    end,
                });
                waits_in = Some(context);
            }
            Ok(Reading::Records) => record_claim = Some(claim()),
            Err(Reason::NoGpuWork) => {}
            Err(reason) => mail
                .unmeasured_parts
                .extend(polls.is_some().then(|| (claim(), reason))),
        }
        // A function that is timed from records will need them again soon.
        let needs_records = record_claim.is_some() || settings().kernels;
        let stops_records = is_traced
            && self.tracer.close(
                &mut mail,
                serial,
                TraceItem::Close {
                    call: serial,
                    claim: record_claim,
                    busy,
                },
            )
            && !needs_records;
        mail.file_if_many();
        drop(mail);

        if stops_records && let Some(cupti) = cupti::watching() {
            cupti.stop_unused_records();
        }
        if let Some(context) = waits_in {
            context.keep();
            collect::wake();
            if cupti::watching().is_none() && self.markers.is_reading_due(now) {
                collect::read_during_call(context);
            }
        }
    }

    #[inline]
    fn reading(
        &mut self,
        timing: &Timing,
        is_traced: bool,
        is_whole_call: bool,
        now: Tick,
    ) -> Result<Reading, Reason> {
        let lost_because = match &timing.method {
            &Method::Unmeasured(reason) => return Err(reason),
            Method::Graph(target, tag) => {
                return Err(self.end_graph(timing, target, *tag, is_whole_call));
            }
            Method::Unplaced if timing.wants_records => Reason::Backlog,
            Method::Unplaced => Reason::OtherStream,
            Method::Events(target, start) => match self.check(timing, target) {
                Ok(()) => match self.end_events(timing, target, start, now) {
                    Err(reason @ (Reason::StreamDestroyed | Reason::ContextDestroyed))
                        if is_traced =>
                    {
                        reason
                    }
                    reading => return reading,
                },
                Err(reason) => reason,
            },
        };
        let seen = self.activity.since(timing.since);
        let plan = &mut self.places[timing.place].plan;
        if seen.operations == 0 {
            plan.saw_no_work();
            return Err(Reason::NoGpuWork);
        }
        if !seen.executed {
            return Err(Reason::Captured);
        }
        process::run_before_driver_exits();
        let only_stream = seen.only_stream.cloned();
        if let (Ok(driver), Some(stream)) = (cuda::driver(), &only_stream)
            && is_capturing(driver, stream)
        {
            self.places[timing.place]
                .node
                .row
                .unstamped
                .store(settings().graphs, Relaxed);
            self.note_capture(stream);
            return Err(Reason::Captured);
        }
        if let Method::Events(target, _) = &timing.method {
            plan.guessed_wrong();
            if target.rule != Rule::Seen {
                plan.checked_named_stream(false);
            }
        }
        plan.saw_work(only_stream.as_ref());
        if is_traced {
            Ok(Reading::Records)
        } else {
            Err(lost_because)
        }
    }

    /// Whether markers on `target` enclose the call's work, as far as watching can tell.
    #[inline]
    fn check(&self, timing: &Timing, target: &Target) -> Result<(), Reason> {
        let seen = self.activity.since(timing.since);
        let is_right = cupti::watching().is_none()
            || match target.rule {
                // Waits and other threads' work count here, so that a call may fork and join.
                Rule::Obeyed => target.stream.queued() != target.queued,
                Rule::Given | Rule::Seen => seen
                    .only_stream
                    .is_some_and(|only| Arc::ptr_eq(only, &target.stream)),
            };
        let only_captured =
            seen.operations > 0 && !seen.executed && matches!(timing.method, Method::Events(..));
        match (is_right, seen.operations) {
            _ if only_captured => Err(Reason::Captured),
            (true, _) => Ok(()),
            (false, 0) => Err(Reason::NoGpuWork),
            (false, _) => Err(Reason::OtherStream),
        }
    }

    #[inline]
    fn end_events(
        &mut self,
        timing: &Timing,
        target: &Target,
        start: &Arc<Marker>,
        now: Tick,
    ) -> Result<Reading, Reason> {
        let live = target.stream.enter(target.driver)?;
        if live.capture()? != Capture::None {
            return Err(Reason::Captured);
        }
        let end = self.markers.mark(&target.stream, &live, now)?;
        let plan = &mut self.places[timing.place].plan;
        plan.saw_work(Some(&target.stream));
        if target.rule != Rule::Seen {
            plan.checked_named_stream(true);
        }
        Ok(Reading::Events {
            context: live.live.context,
            stream: live.label()?,
            start: Arc::clone(start),
            end,
        })
    }

    /// Returns why the capturing call itself has no GPU time.
    #[cold]
    fn end_graph(&self, timing: &Timing, target: &Target, tag: Tag, is_whole_call: bool) -> Reason {
        let verdict = if is_whole_call {
            self.check(timing, target).err()
        } else {
            Some(Reason::Captured)
        };
        let stamped = target
            .stream
            .enter(target.driver)
            .and_then(|live| match live.capture()? {
                Capture::Active => live.stamp(tag.end(verdict)),
                Capture::None | Capture::Blocked => Ok(()),
            });
        stamped.err().unwrap_or(Reason::Captured)
    }
}
