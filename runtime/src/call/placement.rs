//! Finds the stream that a call is to be timed on.

use std::sync::Arc;

use super::StreamChoice;
use super::places::{Place, PlaceId};
use super::thread::Thread;
use super::watcher::{captures_open, found_capture};
use crate::collect::EVENT_BACKLOG;
use crate::cuda::{self, Capture, Driver, Stream, cupti};
use crate::report::Reason;
use crate::settings::settings;
use crate::stream::{AsStream, HeldStream};

/// How the stream was found, which decides how far it is trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// `stream = expr`.
    Obeyed,
    /// A parameter or a declaration.
    Given,
    /// Watching.
    Seen,
}

pub(super) struct Target {
    pub(super) driver: &'static Driver,
    pub(super) stream: Arc<Stream>,
    pub(super) rule: Rule,
    /// The stream's count of queued things at entry.
    pub(super) queued: u64,
    _keep_alive: Option<HeldStream>,
}

/// How a call can be timed.
pub(super) enum Placement {
    Events(Target),
    Graph(Target),
    /// It is in a capture, and has never been seen to queue anything that would be worth two stamps.
    Unstamped,
    /// Its stream is not known yet, so only kernel records can time it.
    Unplaced,
    Unmeasured(Reason),
}

impl Placement {
    #[inline]
    pub(super) fn is_captured(&self) -> bool {
        matches!(self, Self::Graph(_) | Self::Unstamped | Self::Unmeasured(Reason::Captured))
    }
}

impl Thread {
    #[inline(always)]
    pub(super) fn placement(&mut self, place: PlaceId, choice: &StreamChoice) -> Placement {
        let Ok(driver) = cuda::driver() else {
            return Placement::Unmeasured(Reason::NoDriver);
        };
        let has_no_lead = matches!(choice, StreamChoice::Unknown)
            && self.declared.is_empty()
            && settings().stream.is_none()
            && self.activity.capture.is_none()
            && self.places[place].plan.settled_stream().is_none();
        match cupti::watching() {
            Some(_) if has_no_lead => Placement::Unplaced,
            None if has_no_lead => Placement::Unmeasured(Reason::NoStream),
            _ => self.placement_on_stream(driver, place, *choice),
        }
    }

    #[inline(never)]
    fn placement_on_stream(
        &mut self,
        driver: &'static Driver,
        place: PlaceId,
        choice: StreamChoice,
    ) -> Placement {
        let watched = cupti::watching().is_some();
        let target = self.target(driver, place, choice).and_then(|target| {
            let capture = target.stream.enter(driver)?.capture()?;
            Ok((capture, target))
        });
        match target {
            Ok((Capture::None, target)) if EVENT_BACKLOG.has_room() => Placement::Events(target),
            Ok((Capture::None, _)) => Placement::Unmeasured(Reason::Backlog),
            Ok((capture, target)) => self.placement_in_capture(place, capture, target),
            // The body may yet do work that records can time, for example in a new context.
            Err(Reason::NoStream | Reason::ContextDestroyed | Reason::StreamDestroyed)
                if watched =>
            {
                Placement::Unplaced
            }
            Err(reason) => Placement::Unmeasured(reason),
        }
    }

    #[cold]
    fn placement_in_capture(
        &mut self,
        place: PlaceId,
        capture: Capture,
        target: Target,
    ) -> Placement {
        // Another thread's graph is no place for our stamps, and this call's work may go elsewhere.
        if self.activity.capture.is_none() && captures_open() {
            return Placement::Unplaced;
        }
        if capture == Capture::Blocked {
            return Placement::Unmeasured(Reason::Captured);
        }
        self.note_capture(&target.stream);
        let Place { node, plan, .. } = &self.places[place];
        match settings().graphs.then(|| *node.is_stamped.get_or_init(|| !plan.has_only_been_idle()))
        {
            Some(true) => Placement::Graph(target),
            Some(false) => Placement::Unstamped,
            None => Placement::Unmeasured(Reason::Captured),
        }
    }

    pub(super) fn note_capture(&mut self, stream: &Arc<Stream>) {
        if cupti::watching().is_some() && self.activity.capture.is_none() {
            found_capture();
            self.activity.capture = Some(Arc::clone(stream));
            self.activity.saw_capture_begin = false;
        }
    }

    #[inline]
    fn target(
        &mut self,
        driver: &'static Driver,
        place: PlaceId,
        choice: StreamChoice,
    ) -> Result<Target, Reason> {
        // Another thread may have ended the capture.
        self.activity
            .capture
            .take_if(|stream| stream.is_closed() || is_capturing(driver, stream) == Ok(false));

        let plan = &self.places[place].plan;
        let (named, rule) = match choice {
            StreamChoice::Named(stream) => (Some(stream), Rule::Obeyed),
            StreamChoice::Parameter(stream) => (Some(stream), Rule::Given),
            StreamChoice::Unknown => {
                (self.declared.innermost().or_else(|| settings().stream.as_stream()), Rule::Given)
            }
        };
        let seen = self.activity.capture.as_ref().or_else(|| plan.settled_stream());
        let is_overruled =
            rule == Rule::Given && plan.doubts_named_stream() && plan.settled_stream().is_some();
        let (stream, rule, keep_alive) = match (named.filter(|_| !is_overruled), seen) {
            (Some(named), _) => {
                // A `stream =` is already kept alive by its declaration.
                let keep_alive = (rule == Rule::Given).then(|| named.hold());
                (self.streams.named(driver, named.address)?, rule, keep_alive)
            }
            (None, Some(seen)) => (seen, Rule::Seen, None),
            (None, None) => return Err(Reason::NoStream),
        };
        Ok(Target {
            driver,
            queued: stream.queued(),
            stream: Arc::clone(stream),
            rule,
            _keep_alive: keep_alive,
        })
    }
}

pub(super) fn is_capturing(driver: &'static Driver, stream: &Stream) -> Result<bool, Reason> {
    Ok(stream.enter(driver)?.capture()? != Capture::None)
}
