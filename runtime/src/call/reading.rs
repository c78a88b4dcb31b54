//! Checks where a call's work went, and so decides where its GPU time will come from.

use std::sync::Arc;

use super::frame::{GpuTiming, Method, Start, Timing};
use super::placement::{Rule, Target, is_capturing};
use super::thread::Thread;
use crate::clock::Tick;
use crate::collect::{MarkerPair, Tag};
use crate::cuda::{self, Capture, Fork, Marker, cupti};
use crate::process;
use crate::report::Reason;

pub(super) enum Reading {
    Events(MarkerPair),
    Records,
}

impl Thread {
    /// Queues the end marker or stamp, if the call has earned one.
    pub(super) fn reading(
        &mut self,
        timing: &Timing,
        gpu: Option<&GpuTiming>,
        is_traced: bool,
        is_whole_call: bool,
        now: Tick,
    ) -> Result<Reading, Reason> {
        if let Method::Unmeasured(reason) = timing.method {
            return Err(reason);
        }
        let start = gpu.map_or(&Start::Nothing(Reason::FirstWork), |gpu| &gpu.start);
        let (lost_because, guess) = match start {
            Start::Stamp(target, tag, fork) => {
                return Err(self.end_graph(timing, target, *tag, fork.as_ref(), is_whole_call));
            }
            Start::Nothing(reason) if cupti::watching().is_none() => return Err(*reason),
            Start::Nothing(reason) => (*reason, None),
            Start::Marker(target, start) => match self.end_events(timing, target, start, now) {
                Ok(markers) => return Ok(Reading::Events(markers)),
                Err(reason @ (Reason::NoGpuWork | Reason::OtherStream)) => {
                    (reason, Some(target.rule))
                }
                Err(reason @ (Reason::StreamDestroyed | Reason::ContextDestroyed)) if is_traced => {
                    (reason, Some(target.rule))
                }
                Err(reason) => return Err(reason),
            },
        };
        self.learn_from_miss(timing, guess)?;
        if is_traced { Ok(Reading::Records) } else { Err(lost_because) }
    }

    /// For a call that markers do not enclose. Fails if it has no work for records to time either.
    fn learn_from_miss(&mut self, timing: &Timing, guess: Option<Rule>) -> Result<(), Reason> {
        let seen = self.activity.since(timing.since);
        let place = &mut self.places[timing.place];
        if seen.operations == 0 {
            place.plan.saw_no_work();
            return Err(Reason::NoGpuWork);
        }
        if !seen.executed {
            // A call that holds the whole capture is not in the graph.
            if self.activity.capture.is_some() && place.node.is_stamped.get() == Some(&false) {
                place.node.note_unstamped_work();
            }
            return Err(Reason::Captured);
        }
        process::run_before_driver_exits();
        if let (Ok(driver), Some(stream)) = (cuda::driver(), seen.only_stream.cloned())
            && is_capturing(driver, &stream) == Ok(true)
        {
            place.node.note_unstamped_work();
            self.note_capture(&stream);
            return Err(Reason::Captured);
        }
        if let Some(rule) = guess {
            place.plan.guessed_wrong();
            if rule != Rule::Seen {
                place.plan.checked_named_stream(false);
            }
        }
        place.plan.saw_work(seen.only_stream);
        Ok(())
    }

    /// Whether markers on `target` enclose the call's work, as far as watching can tell.
    fn check(&self, timing: &Timing, target: &Target) -> Result<(), Reason> {
        let seen = self.activity.since(timing.since);
        let is_right = cupti::watching().is_none()
            || match target.rule {
                // Another thread may queue the call's work, or the call may only wait.
                Rule::Obeyed if seen.operations == 0 => target.stream.queued() != target.queued,
                Rule::Obeyed => target.stream.has_work_since(target.queued),
                Rule::Given | Rule::Seen => {
                    seen.only_stream.is_some_and(|only| Arc::ptr_eq(only, &target.stream))
                }
            };
        match (is_right, seen.operations) {
            (true, _) => Ok(()),
            (false, 0) => Err(Reason::NoGpuWork),
            (false, _) => Err(Reason::OtherStream),
        }
    }

    fn end_events(
        &mut self,
        timing: &Timing,
        target: &Target,
        start: &Arc<Marker>,
        now: Tick,
    ) -> Result<MarkerPair, Reason> {
        let seen = self.activity.since(timing.since);
        if seen.operations > 0 && !seen.executed {
            return Err(Reason::Captured);
        }
        self.check(timing, target)?;
        let live = target.stream.enter(target.driver)?;
        if live.capture()? != Capture::None {
            // The call has forked its stream into a capture, too late for a start stamp.
            self.places[timing.place].node.note_unstamped_work();
            return Err(Reason::Captured);
        }
        let end = self.markers.mark(&target.stream, &live, now)?;
        // Unwatched, nothing would check a stream that was learnt, or tell of its end.
        if cupti::watching().is_some() {
            let plan = &mut self.places[timing.place].plan;
            plan.saw_work(Some(&target.stream));
            if target.rule != Rule::Seen {
                plan.checked_named_stream(true);
            }
        }
        Ok(MarkerPair {
            context: live.live.context,
            stream: live.label()?,
            start: Arc::clone(start),
            end,
        })
    }

    /// Returns why the capturing call itself has no GPU time.
    #[cold]
    fn end_graph(
        &self,
        timing: &Timing,
        target: &Target,
        tag: Tag,
        fork: Option<&Fork>,
        is_whole_call: bool,
    ) -> Reason {
        let verdict =
            if is_whole_call { self.check(timing, target).err() } else { Some(Reason::Captured) };
        let only_stream = self.activity.since(timing.since).only_stream;
        let ran_eagerly =
            only_stream.is_some_and(|stream| is_capturing(target.driver, stream) == Ok(false));
        let tag = if ran_eagerly { tag.end_uncounted() } else { tag.end(verdict) };
        let stamped = target.stream.enter(target.driver).and_then(|live| match live.capture()? {
            Capture::Active => live.stamp_end(tag, fork),
            Capture::None | Capture::Blocked => Ok(()),
        });
        stamped.err().unwrap_or(Reason::Captured)
    }
}
