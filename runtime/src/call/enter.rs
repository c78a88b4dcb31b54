//! The beginning of a call.

use std::sync::Arc;

use super::activity::Mark;
use super::placement::{Placement, Rule, Target};
use super::places::{Found, PlaceId};
use super::thread::Thread;
use super::{Call, StreamChoice, captures_open};
use crate::clock::Tick;
use crate::collect::{self, Tag, Untimed, events_have_room};
use crate::cuda::{Marker, cupti};
use crate::registry::{self, Node, Phase, Ticket, Work};
use crate::report::Reason;
use crate::settings::settings;
use crate::{limits, process};

/// A call that is running.
pub(super) struct Frame {
    pub(super) serial: u64,
    pub(super) node: &'static Node,
    pub(super) in_warmup: bool,
    /// `None` for a call that sampling passed over.
    pub(super) timing: Option<Timing>,
}

pub(super) struct Timing {
    pub(super) place: PlaceId,
    pub(super) ticket: Ticket,
    pub(super) work: Work,
    pub(super) method: Method,
    pub(super) since: Mark,
    /// Whether it wanted kernel records, which a backlog may have denied it.
    pub(super) wants_records: bool,
    /// Before the start marker, and after it.
    pub(super) entered: Tick,
    pub(super) began: Tick,
}

/// A [`Placement`] with its start queued.
pub(super) enum Method {
    Events(Target, Arc<Marker>),
    Graph(Target, Tag),
    Unplaced,
    Unmeasured(Reason),
}

impl Thread {
    /// Returns the serial that ends the call.
    #[inline]
    pub(super) fn enter(&mut self, call: &Call, label: Option<&str>) -> u64 {
        let serial = self.next_serial();
        self.declare(serial, call.stream);
        let Some(place) = self.admit(call, label) else {
            return serial;
        };
        if self.skips(place, call) {
            self.push_frame(serial, self.places[place].node, false, None);
            return serial;
        }
        let placement = self.placement(place, call.stream);
        let ticket = self.ticket(place, placement.is_captured());
        self.start_timing(serial, place, ticket, call.work(), placement, false);
        serial
    }

    #[inline]
    pub(super) fn declare(&mut self, serial: u64, stream: StreamChoice) {
        if let StreamChoice::Named(stream) = stream {
            self.declared.push(serial, stream);
        }
    }

    /// The call's place, unless it is filtered out, or past a limit and so only counted.
    #[inline]
    pub(super) fn admit(&mut self, call: &Call, label: Option<&str>) -> Option<PlaceId> {
        let caller = self.frames.last().map(|frame| frame.node);
        let (place, why) = match self.places.find(&self.outbox, caller, call, label) {
            Found::Place(place) if self.frames.len() < limits::DEPTH => return Some(place),
            Found::Place(place) => (place, Untimed::TooDeep),
            Found::PastLimit(place) => (place, Untimed::TooManyRows),
            Found::Filtered => return None,
        };
        self.places[place].counters.count(why);
        None
    }

    /// Whether sampling passes over the call, which is then counted.
    #[inline]
    pub(super) fn skips(&mut self, place: PlaceId, call: &Call) -> bool {
        let one_in = settings().sample.unwrap_or(call.sample);
        if one_in <= 1 {
            return false;
        }
        let node = self.places[place].node;
        if self.caller_is_in_warmup() || !node.row.is_warm(node.warmup) {
            return false;
        }
        let plan = &mut self.places[place].plan;
        let would_know_of_capture =
            plan.has_sampled() && cupti::watching().is_some() && !captures_open();
        let skips = plan.skips(one_in, &mut self.random)
            // Every capture of the same code must get the same stamps.
            && (would_know_of_capture || !self.is_captured(place, call.stream));
        if skips {
            self.places[place].counters.count(Untimed::SampledOut);
        }
        skips
    }

    #[inline(never)]
    fn is_captured(&mut self, place: PlaceId, stream: StreamChoice) -> bool {
        self.placement(place, stream).is_captured()
    }

    #[inline]
    fn caller_is_in_warmup(&self) -> bool {
        self.frames.last().is_some_and(|caller| caller.in_warmup)
    }

    #[inline]
    pub(super) fn ticket(&self, place: PlaceId, is_captured: bool) -> Ticket {
        let node = self.places[place].node;
        let inherited = self.caller_is_in_warmup();
        // A captured call runs nothing, so the warm-up is left for its replays.
        let phase = match (is_captured, inherited) {
            (false, _) => node.row.next_phase(node.warmup, inherited),
            (true, true) => Phase::Warmup {
                first: false,
                inherited,
            },
            (true, false) => Phase::Steady,
        };
        let recursive = self
            .frames
            .last()
            .is_some_and(|caller| caller.node.id == node.id);
        Ticket {
            node: node.id,
            epoch: registry::epoch(),
            phase,
            recursive,
        }
    }

    #[inline]
    pub(super) fn push_frame(
        &mut self,
        serial: u64,
        node: &'static Node,
        in_warmup: bool,
        timing: Option<Timing>,
    ) {
        #[cfg(feature = "nvtx")]
        super::ranges::push(node);
        self.frames.push(Frame {
            serial,
            node,
            in_warmup,
            timing,
        });
    }

    #[inline]
    pub(super) fn start_timing(
        &mut self,
        serial: u64,
        place: PlaceId,
        ticket: Ticket,
        work: Work,
        placement: Placement,
        must_trace: bool,
    ) {
        let since = self.activity.mark();
        let mut wants_records = false;
        // Turning records on takes a while, so it comes before the start marker.
        if let Some(cupti) = cupti::watching()
            && let Some(optional) = self.wants_records(place, ticket, &placement, must_trace)
        {
            wants_records = true;
            self.tracer
                .open(cupti, &self.outbox, (serial, ticket), since, optional);
        }
        let node = self.places[place].node;
        let entered = Tick::now();
        let (method, began) = match placement {
            Placement::Events(target) => (self.start_events(target, entered), Tick::now()),
            Placement::Graph(target) => (start_graph(target, node, ticket, work), Tick::now()),
            Placement::Unplaced => (Method::Unplaced, entered),
            Placement::Unmeasured(reason) => (Method::Unmeasured(reason), entered),
        };
        self.places[place].counters.add_running(1);
        let timing = Timing {
            place,
            ticket,
            work,
            method,
            since,
            wants_records,
            entered,
            began,
        };
        self.push_frame(serial, node, ticket.phase.is_warmup(), Some(timing));
    }

    /// If the call is to be traced, whether it could do without.
    #[inline]
    fn wants_records(
        &mut self,
        place: PlaceId,
        ticket: Ticket,
        placement: &Placement,
        must_trace: bool,
    ) -> Option<bool> {
        let plan = &mut self.places[place].plan;
        let lists_kernels = settings().kernels;
        let (is_needed, has_events) = match placement {
            Placement::Events(target) if target.rule == Rule::Seen => {
                (plan.doubts_settled_stream(), true)
            }
            Placement::Events(_) => (plan.doubts_named_stream(), true),
            Placement::Unplaced => (true, false),
            Placement::Graph(_) | Placement::Unmeasured(_) => return None,
        };
        let is_wanted = !plan.is_quiet()
            && (is_needed
                | (has_events && !ticket.phase.is_warmup() && plan.is_busy_due(&mut self.random)));
        (is_wanted || must_trace || lists_kernels || self.tracer.is_tracing())
            .then_some(has_events && !lists_kernels)
    }

    #[inline]
    fn start_events(&mut self, target: Target, now: Tick) -> Method {
        process::run_before_driver_exits();
        if !events_have_room() {
            return Method::Unmeasured(Reason::Backlog);
        }
        let live = target.stream.enter(target.driver);
        match live.and_then(|live| self.markers.mark(&target.stream, &live, now)) {
            Ok(start) => Method::Events(target, start),
            Err(reason) => Method::Unmeasured(reason),
        }
    }
}

#[cold]
fn start_graph(target: Target, node: &Node, ticket: Ticket, work: Work) -> Method {
    process::run_before_driver_exits();
    node.note_captured_work(work);
    let tag = Tag::new(node.id, ticket.recursive);
    let stamped = target
        .stream
        .enter(target.driver)
        .and_then(|live| live.stamp(tag.start()));
    collect::wake();
    match stamped {
        Ok(()) => Method::Graph(target, tag),
        Err(reason) => Method::Unmeasured(reason),
    }
}
