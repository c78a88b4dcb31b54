//! The beginning of a call: its place in the tree, and whether it is measured.

use super::frame::{Frame, State};
use super::places::{Found, PlaceId};
use super::thread::Thread;
use super::{Call, StreamChoice, captures_open};
use crate::collect::Untimed;
use crate::cuda::{self, cupti};
use crate::limits;
use crate::registry::{self, Node, Phase, Ticket};
use crate::settings::settings;

impl Thread {
    /// Returns the serial that ends the call.
    #[inline(always)]
    pub(super) fn enter(&mut self, call: &Call, label: Option<&str>) -> u64 {
        let serial = self.next_serial();
        self.declare(serial, &call.stream);
        if let Some(place) = self.admit(call, label) {
            let may_skip = !captures_open() && !self.caller_is_in_warmup();
            let here = &mut self.places[place];
            if may_skip && here.plan.takes_sure_skip() {
                here.counters.count(Untimed::SampledOut);
                let node = here.node;
                self.push_frame(serial, node, State::Skipped);
            } else {
                self.measure_unless_skipped(serial, place, call);
            }
        }
        serial
    }

    /// Apart, so that most skipped calls do not pay for this one's stack and registers.
    #[inline(never)]
    fn measure_unless_skipped(&mut self, serial: u64, place: PlaceId, call: &Call) {
        if self.skips(place, call) {
            return self.push_frame(serial, self.places[place].node, State::Skipped);
        }
        let placement = self.placement(place, &call.stream);
        let ticket = self.ticket(place, placement.is_captured());
        self.start(serial, place, ticket, || call.work(), placement, None);
    }

    #[inline]
    pub(super) fn declare(&mut self, serial: u64, stream: &StreamChoice) {
        if let StreamChoice::Named(stream) = stream {
            self.declared.push(serial, *stream);
        }
    }

    /// The call's place, unless it is filtered out, or past a limit and so only counted.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn skips(&mut self, place: PlaceId, call: &Call) -> bool {
        let one_in = settings().sample.unwrap_or(call.sample);
        one_in > 1 && self.draws_a_skip(place, one_in, &call.stream)
    }

    #[inline(never)]
    fn draws_a_skip(&mut self, place: PlaceId, one_in: u64, stream: &StreamChoice) -> bool {
        let node = self.places[place].node;
        if self.caller_is_in_warmup() || !node.row.is_warm(node.warmup) {
            return false;
        }
        // Every capture of the same code must get the same stamps, so a captured call is never skipped.
        let hears_of_captures = cupti::watching().is_some() || cuda::driver().is_err();
        let skips = self.places[place].plan.skips(one_in, hears_of_captures, &mut self.random)
            && !self.placement(place, stream).is_captured();
        if skips {
            self.places[place].counters.count(Untimed::SampledOut);
        }
        skips
    }

    #[inline]
    fn caller_is_in_warmup(&self) -> bool {
        self.frames.last().is_some_and(|caller| caller.state == State::Warmup)
    }

    #[inline]
    pub(super) fn ticket(&self, place: PlaceId, is_captured: bool) -> Ticket {
        let node = self.places[place].node;
        let inherited = self.caller_is_in_warmup();
        // A captured call runs nothing, so the warm-up is left for its replays.
        let phase = if is_captured {
            Phase::new(false, false, inherited)
        } else {
            node.row.next_phase(node.warmup, inherited)
        };
        let recursive = self.frames.last().is_some_and(|caller| caller.node.id == node.id);
        Ticket { node: node.id, epoch: registry::epoch(), phase, recursive }
    }

    #[inline(always)]
    pub(super) fn push_frame(&mut self, serial: u64, node: &'static Node, state: State) {
        #[cfg(feature = "nvtx")]
        super::ranges::push(node);
        self.frames.push(Frame { serial, node, state });
    }
}
