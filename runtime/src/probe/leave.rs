//! The end of a call: its end marker, and what the next call learns from it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::budget::cost;
use super::streams::Used;
use super::thread::{Frame, Role, Start, Thread, Tracing};
use crate::clock::{Tick, Timestamp};
use crate::cuda::{Context, MarkerPair};
use crate::log::{CallId, End, Event, Lapse};
use crate::os::KeepErrno;
use crate::report::Reason;
use crate::settings::settings;

impl Thread {
    /// Ends the call that has this id. Returns whether it may have a declaration to end too.
    #[inline(always)]
    pub(crate) fn leave(&mut self, id: CallId) -> bool {
        match self.frames.last() {
            Some(Frame { id: top, role: Role::Counted, .. }) if *top == id => _ = self.pop(),
            Some(top) if top.id == id => self.end_innermost(),
            _ => self.end_out_of_order(id),
        }
        !self.declared.is_empty()
    }

    /// Takes the times from a call that is about to end.
    #[cfg(feature = "tracing")]
    pub(crate) fn abandon(&mut self, id: CallId) {
        self.log.write(Tick::default(), Event::Abandoned(id));
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Frame> {
        #[cfg(feature = "nvtx")]
        super::ranges::pop();
        let frame = self.frames.pop();
        self.publish();
        frame
    }

    #[inline(never)]
    fn end_innermost(&mut self) {
        let now = Tick::now();
        self.notice_lapse();
        let Some(frame) = self.pop() else { return };
        let was_alone = self.shared.threads.is_alone();
        let end = End { timestamp: Timestamp::UNREAD, was_alone, was_cut_off: false, lapse: None };
        match frame.role {
            Role::Counted => {}
            Role::Logged => self.log.write(now, Event::End(frame.id, end)),
            Role::Timed => self.end_timed(frame.id, end, now),
        }
        if frame.needs.is_watched || self.presence.holds.has_tracing() {
            self.release_after(frame.needs.tracing);
        }
    }

    #[inline]
    fn release_after(&mut self, tracing: Tracing) {
        let _errno = KeepErrno::new();
        // Until calls are sampled, a function that is timed from records will need them again soon.
        if self.release_unneeded()
            && (self.shared.budget.row_share().is_some()
                || (tracing == Tracing::ForBusy && !settings().kernels))
        {
            self.shared.watching().inspect(|cupti| cupti.stop_unheld_tracing());
        }
        // A thread that has launched is not one that runs a stream's callbacks.
        if self.shared.is_restart_due.load(Relaxed)
            && !self.needs().is_watched
            && self.streams.launches() > 0
        {
            (self.shared.hooks.restart)(&|| self.shared.threads.are_blocked_but(&self.presence));
        }
    }

    #[inline]
    fn end_timed(&mut self, id: CallId, mut end: End, now: Tick) {
        let Some(timing) = self.timings.pop() else { return };
        let _errno = KeepErrno::new();
        let cupti = self.shared.watching();
        let had_events = timing.start.is_some();
        let start = timing.start.filter(|start| {
            !timing.is_watched
                || (cupti.is_some() && (timing.has_lapsed || start.stream.queued() != start.queued))
        });
        let markers = start.map(|start| self.end_events(start, now));

        if had_events || self.streams.launches() != timing.launches {
            self.spend(cost::GPU_CALL);
        }
        self.places[timing.place].sampler.cost = self.spent().since(timing.spent);
        end.lapse = timing.has_lapsed.then(|| self.lapse(markers.is_some()));

        let mut used = self.streams.used_since(timing.launches);
        if self.presence.help() != timing.help {
            used = Used::Several;
        }
        if let Some(cupti) = cupti.filter(|_| timing.has_timestamp || !matches!(used, Used::None)) {
            end.timestamp = cupti.timestamp();
        }
        end.was_cut_off = timing.is_watched && cupti.is_none();
        match timing.captured {
            Some(captured) => captured.close(),
            None => self.places[timing.place].plan.learn(&used, had_events),
        }

        let Some(markers) = markers else { return self.log.write(now, Event::End(id, end)) };
        let context = markers.as_ref().ok().map(|&(_, context)| context);
        self.log.write(now, Event::Markers(markers.map(|(pair, _)| pair)));
        self.log.write(now, Event::End(id, end));
        if let Some(context) = context {
            self.see_that_it_is_read(context, now);
        }
    }

    #[cold]
    fn lapse(&self, has_events: bool) -> Lapse {
        let is_idle =
            self.shared.driver.get().zip(self.streams.last()).is_some_and(|(driver, stream)| {
                !has_events && driver.relaxed(|| stream.enter(driver)?.is_idle()) == Ok(true)
            });
        if is_idle { Lapse::Idle } else { Lapse::MaybeBusy }
    }

    #[inline]
    fn end_events(
        &mut self,
        start: Start,
        now: Tick,
    ) -> Result<(MarkerPair, &'static Context), Reason> {
        let driver = self.shared.driver.get().ok_or(Reason::NoDriver)?;
        let live = start.stream.enter(driver)?;
        let end = self
            .presence
            .in_driver(|| self.markers.mark(self.shared, (&start.stream, &live), now))?;
        let thread = self.presence.id.0;
        Ok((MarkerPair { stream: live.id()?, thread, start: start.marker, end }, live.live.context))
    }

    #[inline]
    fn see_that_it_is_read(&mut self, context: &'static Context, now: Tick) {
        // The worker clears the flags that these two look at, and then reads the log once more.
        fence(SeqCst);
        context.keep();
        (self.shared.hooks.wake)();
        if self.shared.watching().is_none() && self.markers.is_reading_due(now) {
            (self.shared.hooks.read_events)(context);
        }
    }

    /// Ends a call that is not the innermost, as `scope = scope!("next")` does. A declaration has no
    /// frame, so it finds nothing.
    #[inline(never)]
    fn end_out_of_order(&mut self, id: CallId) {
        let Some(depth) = self.frames.iter().rposition(|frame| frame.id == id) else { return };
        let _errno = KeepErrno::new();
        if self.frames[depth].role == Role::Timed {
            let below =
                self.frames[..depth].iter().filter(|frame| frame.role == Role::Timed).count();
            self.timings[below..].rotate_left(1);
        }
        self.frames[depth..].rotate_left(1);
        self.end_innermost();
        // A call that outlasts the one that it began in is no part of that one's time.
        for depth in depth..self.frames.len() {
            let (callers, [frame, ..]) = self.frames.split_at_mut(depth) else { break };
            let caller = callers.last();
            frame.node = self.shared.tree.graft(frame.node, caller.map(|caller| caller.node));
            frame.is_warmup &=
                caller.is_some_and(|caller| caller.is_warmup) || !frame.node.row.is_warm();
            if !matches!(frame.role, Role::Counted) {
                self.log.write(Tick::default(), Event::Moved(frame.id, frame.node));
            }
        }
    }
}
