//! Scopes that overlap instead of nesting, as `scope = scope!("next")` makes them.

use super::frame::{Method, State};
use super::future::Polls;
use super::thread::Thread;
use crate::collect::TraceItem;
use crate::registry::Phase;

impl Thread {
    /// Ends a call that is not the innermost. A declaration has no frame, so it finds nothing.
    #[inline(never)]
    pub(super) fn end_out_of_order(&mut self, serial: u64, polls: Option<&mut Polls>) {
        let Some(depth) = self.frames.iter().rposition(|frame| frame.serial == serial) else {
            return;
        };
        let (state, timing) = (self.frames[depth].state, self.timings_below(depth));
        self.frames[depth..].rotate_left(1);
        if state == State::Skipped {
            self.pop_frame();
        } else {
            let on_gpu =
                self.timings[..timing].iter().filter(|timing| matches!(timing.method, Method::Gpu));
            if matches!(self.timings[timing].method, Method::Gpu) {
                self.gpu_timings[on_gpu.count()..].rotate_left(1);
            }
            self.timings[timing..].rotate_left(1);
            self.end_innermost(serial, polls);
        }
        for depth in depth..self.frames.len() {
            self.move_under_its_caller(depth);
        }
    }

    fn timings_below(&self, depth: usize) -> usize {
        self.frames[..depth].iter().filter(|frame| frame.state != State::Skipped).count()
    }

    /// A call that outlasts the one that it began in is no part of that one's time.
    fn move_under_its_caller(&mut self, depth: usize) {
        let (frame, caller) = (self.frames[depth], self.frames[..depth].last().copied());
        let Some(node) = frame.node.under(caller.map(|caller| caller.node)) else { return };
        if frame.state == State::Skipped {
            self.frames[depth].node = node;
            return;
        }
        let index = self.timings_below(depth);
        let timing = &mut self.timings[index];
        // An async call's other polls are filed where it began.
        if timing.is_poll {
            return;
        }
        self.places[timing.place].counters.add_running(-1);
        timing.place = self.places.of(&self.outbox, node);
        self.places[timing.place].counters.add_running(1);

        let ticket = &mut timing.ticket;
        ticket.node = node.id;
        ticket.recursive = caller.is_some_and(|caller| caller.node.id == node.id);
        if let Phase::Warmup { first, own, .. } = ticket.phase {
            let inherited = caller.is_some_and(|caller| caller.state == State::Warmup);
            ticket.phase = Phase::new(first, own, inherited);
        }
        self.frames[depth].node = node;
        self.frames[depth].state = ticket.phase.into();
        if self.tracer.traces(frame.serial) {
            self.outbox.mail().post_trace(TraceItem::Move { call: frame.serial, ticket: *ticket });
        }
    }
}
