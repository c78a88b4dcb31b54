//! Starts the clocks of a call: kernel records if it needs them, then its first marker or stamp.

use super::frame::{GpuTiming, Method, Start, Timing};
use super::future::Polls;
use super::placement::{Placement, Rule, Target};
use super::places::PlaceId;
use super::thread::Thread;
use crate::clock::Tick;
use crate::collect::{self, TRACE_BACKLOG, Tag};
use crate::cuda::cupti;
use crate::process;
use crate::registry::{Ticket, Work};
use crate::report::Reason;
use crate::settings::settings;

impl Thread {
    #[inline(always)]
    pub(super) fn start(
        &mut self,
        serial: u64,
        place: PlaceId,
        ticket: Ticket,
        work: impl FnOnce() -> Work,
        placement: Placement,
        polls: Option<&Polls>,
    ) {
        let must_trace =
            polls.is_some_and(Polls::is_traced) || settings().kernels || self.tracer.is_tracing();
        let method = match placement {
            Placement::Unmeasured(reason) => Method::Unmeasured(reason),
            Placement::Unstamped => Method::Quiet,
            Placement::Unplaced if !must_trace && self.places[place].plan.is_quiet() => {
                Method::Quiet
            }
            placement => {
                self.start_on_gpu(serial, place, ticket, work(), placement, must_trace);
                Method::Gpu
            }
        };
        let here = &self.places[place];
        // An async call is counted among its node's open futures instead.
        let is_poll = polls.is_some();
        here.counters.add_running(i64::from(!is_poll));
        self.push_frame(serial, here.node, ticket.phase.into());
        let since = self.activity.mark();
        self.timings.push(Timing { place, ticket, since, method, is_poll, began: Tick::now() });
    }

    #[inline(never)]
    fn start_on_gpu(
        &mut self,
        serial: u64,
        place: PlaceId,
        ticket: Ticket,
        work: Work,
        placement: Placement,
        must_trace: bool,
    ) {
        // Turning records on takes a while, so it comes before the start marker.
        if let Some(cupti) = cupti::watching()
            && !placement.is_captured()
            && (self.wants_records(place, ticket, &placement) || must_trace)
        {
            let optional = matches!(placement, Placement::Events(_)) && !settings().kernels;
            self.tracer.open(cupti, &self.outbox, (serial, ticket), self.activity.mark(), optional);
        }

        let entered = Tick::now();
        let start = match placement {
            Placement::Events(target) => self.start_events(target, entered),
            Placement::Graph(target) => self.start_graph(target, place, ticket, work),
            _ if TRACE_BACKLOG.has_room() => Err(Reason::NoRecords),
            _ => Err(Reason::Backlog),
        };
        self.gpu_timings.push(GpuTiming {
            start: start.unwrap_or_else(Start::Nothing),
            work,
            entered,
        });
    }

    fn wants_records(&mut self, place: PlaceId, ticket: Ticket, placement: &Placement) -> bool {
        let plan = &mut self.places[place].plan;
        let Placement::Events(target) = placement else {
            return true;
        };
        let as_fallback = match target.rule {
            Rule::Seen => plan.doubts_settled_stream(),
            Rule::Obeyed | Rule::Given => plan.doubts_named_stream(),
        };
        !plan.is_quiet()
            && (as_fallback | (!ticket.phase.is_warmup() && plan.is_busy_due(&mut self.random)))
    }

    fn start_events(&mut self, target: Target, now: Tick) -> Result<Start, Reason> {
        process::run_before_driver_exits();
        let marker =
            self.markers.mark(&target.stream, &target.stream.enter(target.driver)?, now)?;
        Ok(Start::Marker(target, marker))
    }

    #[cold]
    fn start_graph(
        &self,
        target: Target,
        place: PlaceId,
        ticket: Ticket,
        work: Work,
    ) -> Result<Start, Reason> {
        let node = self.places[place].node;
        process::run_before_driver_exits();
        node.note_captured_work(work);
        let tag = Tag::new(node.id, ticket.recursive);
        let is_origin = self.activity.saw_capture_begin
            && self.activity.capture.as_ref().is_some_and(|origin| origin.key == target.stream.key);
        let fork = target.stream.enter(target.driver)?.stamp_start(tag.start(), !is_origin)?;
        collect::wake();
        Ok(Start::Stamp(target, tag, fork))
    }
}
