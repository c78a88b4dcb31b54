//! The beginning of a call: its place in the tree, whether it is measured, and by which clock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::budget::cost;
use super::graphs::Captured;
use super::places::{Found, Place, PlaceId};
use super::sampler::Rate;
use super::thread::{Frame, Needs, Role, Start, Thread, Timing, Tracing};
use super::{Call, StreamChoice};
use crate::clock::{Tick, Timestamp};
use crate::cuda::cupti::Cupti;
use crate::cuda::{Driver, Stream};
use crate::limits;
use crate::log::{Amounts, Begin, CallId, Event, Method, Opening};
use crate::os::KeepErrno;
use crate::report::Reason;
use crate::settings::settings;
use crate::stream::{AsStream, Lasts, StreamAddress, StreamRef};
use crate::tree::{Node, Phase};

/// By then, a thread that works for this one's calls has shown itself.
const LOGGED_SKIPS: u64 = 256;

/// A part of a call that is about to run on this thread.
pub(super) struct Part<'a> {
    pub(super) id: CallId,
    pub(super) place: PlaceId,
    pub(super) stream: &'a StreamChoice<'a>,
    pub(super) is_warmup: bool,
    pub(super) captured: Option<Arc<Captured>>,
}

impl Thread {
    /// Returns the id that ends the call.
    #[inline(always)]
    pub(crate) fn enter(&mut self, call: &Call, label: Option<&str>) -> CallId {
        let id = self.next_id();
        if let StreamChoice::Named(stream) = call.stream {
            self.declared.push(id, stream.hold(), true);
        }
        if let Some(place) = self.admit(call, label) {
            if self.skips(place) {
                self.skip(id, place);
            } else {
                self.measure(id, place, call);
            }
        }
        id
    }

    /// The call's place, unless it is filtered out, or past a limit and so only counted.
    #[inline(always)]
    pub(super) fn admit(&mut self, call: &Call, label: Option<&str>) -> Option<PlaceId> {
        let caller = self.frames.last().map(|frame| frame.node);
        let (place, reason) = match self.places.find(self.shared.tree, caller, call, label) {
            Found::Place(place) if self.frames.len() < limits::DEPTH => return Some(place),
            Found::Place(place) => (place, Reason::TooDeep),
            Found::PastLimit(place) => (place, Reason::TooManyRows),
            Found::Filtered => return None,
        };
        self.log.write(Tick::default(), Event::Counted(self.places[place].node, reason));
        None
    }

    /// Whether sampling passes over the call. A captured one stands for all its replays.
    #[inline(always)]
    pub(super) fn skips(&mut self, place: PlaceId) -> bool {
        let skips =
            self.places[place].sampler.is_in_gap(self.shared.budget.era(), &mut self.random)
                && !self.caller_is_in_warmup()
                && !self.shared.streams.are_capturing();
        if skips {
            self.places[place].sampler.pass_over();
        }
        skips
    }

    /// How many of a row's calls to measure from here on.
    #[inline]
    pub(super) fn rate(&self, sample: u64, is_new: bool) -> Rate {
        match (settings().sample.unwrap_or(sample), self.shared.budget.row_share()) {
            (0, Some(share)) if !is_new => Rate::Costing(share),
            (one_in, _) => Rate::OneIn(one_in),
        }
    }

    #[inline(always)]
    fn skip(&mut self, id: CallId, place: PlaceId) {
        let Place { node, skipped, .. } = &self.places[place];
        let (node, skipped) = (
            *node,
            skipped.as_ref().filter(|_| !(self.presence.is_waited_on() | self.may_be_helping)),
        );
        let role = match skipped {
            Some(skipped) => {
                skipped.store(skipped.load(Relaxed) + 1, Relaxed);
                Role::Counted
            }
            None => self.log_skipped(id, place),
        };
        self.push(Frame { id, node, is_warmup: false, needs: self.needs(), role });
    }

    /// Other threads' work for it must not look like their own.
    #[inline(never)]
    fn log_skipped(&mut self, id: CallId, place: PlaceId) -> Role {
        let _errno = KeepErrno::new();
        self.prepare();
        let Place { node, skipped, .. } = &mut self.places[place];
        self.logged_skips += 1;
        if skipped.is_none() && self.logged_skips > LOGGED_SKIPS {
            self.log.write(
                Tick::default(),
                Event::Skipping(node, Arc::clone(skipped.insert(Arc::default()))),
            );
        }
        self.log.write(Tick::now(), Event::Call(id, Opening::skipped(node), Begin::SKIPPED));
        Role::Logged
    }

    /// Apart, so that skipped calls do not pay for this one's stack and registers.
    #[inline(never)]
    fn measure(&mut self, id: CallId, place: PlaceId, call: &Call) {
        let (node, amounts) = (self.places[place].node, call.amounts());
        let captured = self.captured(node, amounts);
        let _errno = KeepErrno::new();
        self.prepare();
        let opening = self.opening(place, call);
        let is_warmup = opening.phase.is_warmup();
        let (now, begin) =
            self.begin(Part { id, place, stream: &call.stream, is_warmup, captured });
        self.log.write(now, Event::Call(id, opening, begin));
        if !amounts.is_none() {
            self.log.write(now, Event::Amounts(id, amounts));
        }
    }

    #[inline]
    pub(super) fn prepare(&mut self) {
        if !self.has_called {
            self.introduce();
        }
        if self.frames.is_empty() {
            self.look_around();
        }
    }

    #[inline]
    pub(super) fn opening(&mut self, place: PlaceId, call: &Call) -> Opening {
        let (node, inherited) = (self.places[place].node, self.caller_is_in_warmup());
        // A captured call runs nothing, so the warm-up is left for its replays.
        let phase = if self.is_capturing {
            Phase { inherited, ..Phase::default() }
        } else {
            node.row.next_phase(inherited)
        };
        let is_recursive = self.frames.last().is_some_and(|caller| std::ptr::eq(caller.node, node));
        let mut weight = 1;
        let era = self.shared.budget.era();
        if !(phase.is_warmup() || self.places[place].sampler.is_in_gap(era, &mut self.random)) {
            let rate = self.rate(call.sample, node.row.is_new());
            weight = self.places[place].sampler.measure((rate, era), Tick::now, &mut self.random);
            self.unbilled.1 += 1;
        }
        Opening { node, phase, is_recursive, weight }
    }

    /// What a graph's nodes will know the call by, if it may add any.
    #[inline]
    pub(super) fn captured(&self, node: &'static Node, amounts: Amounts) -> Option<Arc<Captured>> {
        (self.shared.streams.are_capturing() && settings().graphs)
            .then(|| Captured::new(node, amounts, self.innermost_captured().cloned()))
    }

    /// Starts the part's clocks and pushes its frame. Returns when it began, and what to log.
    #[inline(always)]
    pub(super) fn begin(&mut self, part: Part) -> (Tick, Begin) {
        self.notice_lapse();
        let (shared, mut needs, spent) = (self.shared, self.needs(), self.spent());
        let mut begin = Begin::SKIPPED;
        let (mut start, mut entered) = (None, None);
        match (shared.driver.get(), shared.watching()) {
            (None, _) => begin.method = Method::Unmeasured(Reason::NoDriver),
            _ if shared.calls_are_full.load(Relaxed) => {
                begin.method = Method::Unmeasured(Reason::Backlog);
            }
            (Some(driver), None) => {
                let now = *entered.insert(Tick::now());
                let marked = self.start_unwatched(driver, &part, now);
                begin.method = marked
                    .as_ref()
                    .map_or_else(|&reason| Method::Unmeasured(reason), |_| Method::UnwatchedEvents);
                start = marked.ok();
            }
            (Some(driver), Some(cupti)) => {
                if settings().budget.is_some() {
                    needs.is_watched = true;
                    self.hold_watch();
                }
                let stream = self.choose_clock(cupti, &part, &mut needs, &mut begin);
                if let Some(stream) = stream {
                    start = self.start(driver, stream, *entered.insert(Tick::now())).ok();
                    if start.is_none() {
                        (begin.method, needs.tracing) = (Method::Records, Tracing::ForGpuTime);
                    }
                }
            }
        }
        let role = match begin.method {
            Method::Unmeasured(_) => {
                self.places[part.place].sampler.cost = cost::CALL;
                Role::Logged
            }
            method => {
                self.timings.push(Timing {
                    place: part.place,
                    spent,
                    has_lapsed: false,
                    launches: self.streams.launches(),
                    help: self.presence.help(),
                    is_watched: method != Method::UnwatchedEvents,
                    has_timestamp: begin.timestamp != Timestamp::UNREAD,
                    start,
                    captured: part.captured,
                });
                Role::Timed
            }
        };
        self.spend(cost::CALL);
        let node = self.places[part.place].node;
        self.push(Frame { id: part.id, node, is_warmup: part.is_warmup, needs, role });
        let now = Tick::now();
        begin.lead =
            entered.map_or(0, |entered| now.since(entered).0.try_into().unwrap_or(u32::MAX));
        (now, begin)
    }

    /// Returns the stream that gets events, if it is to be events. Calls no CUDA function.
    #[inline]
    fn choose_clock(
        &mut self,
        cupti: &Cupti,
        part: &Part,
        needs: &mut Needs,
        begin: &mut Begin,
    ) -> Option<Arc<Stream>> {
        let can_trace = cupti.can_trace();
        if self.frames.is_empty() {
            self.presence.clear_stream();
        }
        if self.frames.is_empty() && self.is_awaited_on_records() {
            // Its caller's span has to cover it, which takes one clock for both.
            needs.tracing = Tracing::ForGpuTime;
        }
        let plan = &self.places[part.place].plan;
        let (is_quiet, expects_work) = (plan.is_quiet(), plan.expects_work());
        let settled = plan.settled_stream(self.shared.streams.are_many());
        let mut stream = if can_trace { settled } else { plan.last_stream() }.cloned();
        if stream.is_none() {
            // With no records to fall back on, the name is the only way to time a first call.
            let trusts_name = plan.is_new() && !can_trace && self.streams.launches() > 0;
            if let Some((named, needed)) = self.named(*part.stream) {
                let (StreamAddress { handle, context }, is_alive) =
                    (named.address, named.lasts >= needed);
                let named = self.streams.watched(&self.shared.streams, handle, context);
                begin.stream = Some(named.id);
                self.presence.set_stream(named.id);
                stream = (trusts_name && is_alive).then(|| Arc::clone(named));
            }
        }
        let stream = stream.filter(|stream| {
            // Where records are on anyway, events would only add their cost.
            (needs.tracing != Tracing::ForGpuTime || !can_trace)
                && [0, stream.id.number].contains(&needs.events_on)
                && stream.suits_events(self.shared.is_host_bound.load(Relaxed))
                && part.captured.is_none()
        });
        if let Some(stream) = &stream {
            let Place { node, plan, .. } = &mut self.places[part.place];
            // Records slow every later launch, so a row over the budget makes do with the busy that it has.
            let is_wanted =
                !part.is_warmup && (node.row.is_new() || !self.shared.budget.is_exceeded());
            let is_due = is_wanted && plan.is_busy_due(&mut self.random);
            if (is_due || settings().kernels) && can_trace {
                needs.tracing = needs.tracing.max(Tracing::ForBusy);
            }
            let is_traced = needs.tracing != Tracing::No;
            begin.method = if is_traced { Method::TracedEvents } else { Method::Events };
            (begin.stream, needs.events_on) = (Some(stream.id), stream.id.number);
        } else if self.shared.records_are_full.load(Relaxed) {
            begin.method = Method::Unmeasured(Reason::Backlog);
            return None;
        } else {
            (begin.method, needs.tracing) = (Method::Records, Tracing::ForGpuTime);
        }
        // Turning records on takes a while, so it comes first where it can be foreseen.
        // A thread that has launched is not one that runs a stream's callbacks.
        if needs.tracing != Tracing::No && expects_work && self.streams.launches() > 0 {
            self.hold_tracing(cupti);
        }
        if !is_quiet {
            begin.timestamp = cupti.timestamp();
        }
        stream
    }

    /// The stream that the host has named, and how long it must last to be used unwatched.
    fn named<'a>(&'a self, choice: StreamChoice<'a>) -> Option<(StreamRef<'a>, Lasts)> {
        match choice {
            StreamChoice::Named(stream) | StreamChoice::Parameter(stream) => {
                Some((stream, Lasts::Call))
            }
            StreamChoice::Unknown => {
                let declared = self.declared.innermost().or_else(|| settings().stream.as_stream());
                Some((declared?, Lasts::WhileHeld))
            }
        }
    }

    #[inline(never)]
    fn start_unwatched(
        &mut self,
        driver: &'static Driver,
        part: &Part,
        now: Tick,
    ) -> Result<Start, Reason> {
        let named = self.named(*part.stream).filter(|(stream, needed)| stream.lasts >= *needed);
        let (stream, _) = named.ok_or(Reason::NoStream)?;
        let address = stream.address;
        if !matches!(part.stream, StreamChoice::Named(_)) {
            // The body may drop a parameter, and a declaration may end first.
            let held = stream.hold();
            self.declared.push(part.id, held, false);
        }
        let stream = Arc::clone(self.streams.unwatched(driver, address)?);
        self.start(driver, stream, now)
    }

    #[inline]
    fn start(
        &mut self,
        driver: &'static Driver,
        stream: Arc<Stream>,
        now: Tick,
    ) -> Result<Start, Reason> {
        let queued = stream.queued();
        let marker = self
            .presence
            .in_driver(|| self.markers.mark(self.shared, (&stream, &stream.enter(driver)?), now))?;
        Ok(Start { stream, marker, queued })
    }
}
