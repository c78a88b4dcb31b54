//! The calls that are open or wait for the GPU, from their first entry until their figures are filed.

use slotmap::{SlotMap, new_key_type};

use super::coverage::Coverage;
use super::figures::Figures;
use super::ownership::Suspicion;
use super::part::{Part, Span};
use super::streams::Streams;
use super::tally::{Sample, Source, Ticket, Usage, Work};
use crate::clock::Moment;
use crate::cuda::{StreamId, StreamLabel};
use crate::log::{Amounts, Method};
use crate::report::{Nanos, Reason};

new_key_type! {
    pub(super) struct CallKey;
    pub(crate) struct PartKey;
}

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(super) struct Call {
    pub(super) ticket: Ticket,
    pub(super) caller: Option<CallKey>,
    /// Whether its node is another than its own thread took it for.
    pub(super) is_grafted: bool,
    pub(super) is_async: bool,
    pub(super) has_returned: bool,
    pub(super) is_filed: bool,
    pub(super) amounts: Amounts,
    pub(super) host: Nanos,
    pub(super) usage: Usage,
    /// Whether `usage` lacks nothing.
    pub(super) is_watched: bool,
    /// The part that takes its launches now.
    pub(super) open_part: Option<PartKey>,
    /// The stream that its last part named or used.
    pub(super) stream: Option<StreamId>,
    /// What may yet add parts: its own code, and each `Parent` of it or of a call inside it.
    pub(super) holds: u32,
    unsettled_parts: u32,
    live_parts: u32,
    pub(super) sum: Sum,
    /// Other threads' work that may have been for it, by the stream that it went to.
    pub(super) suspicions: Vec<(Suspicion, StreamId)>,
}

/// What a call's parts add up to.
#[derive(Default)]
pub(super) struct Sum {
    by_events: Nanos,
    by_records: Option<Coverage>,
    has_work: bool,
    pub(super) was_captured: bool,
    pub(super) failure: Option<Reason>,
    doubt: Nanos,
    busy: Coverage,
    work: Work,
    lacks_records: bool,
    idle: Nanos,
    idle_of: Nanos,
}

impl Sum {
    fn sample(&self) -> Result<Sample, Reason> {
        let nothing = if self.was_captured { Reason::Captured } else { Reason::NoGpuWork };
        if let Some(reason) = self.failure.or((!self.has_work).then_some(nothing)) {
            return Err(reason);
        }
        let (gpu, source) = match &self.by_records {
            Some(span) => (self.by_events + span.total(), Source::Records),
            None => (self.by_events, Source::Events),
        };
        Ok(Sample { gpu, source, doubt: self.doubt })
    }
}

#[derive(Default)]
pub(super) struct Calls {
    pub(super) calls: SlotMap<CallKey, Call>,
    pub(super) parts: SlotMap<PartKey, Part>,
}

impl Calls {
    pub(super) fn open(
        &mut self,
        ticket: Ticket,
        caller: Option<CallKey>,
        is_grafted: bool,
    ) -> CallKey {
        self.calls.insert(Call {
            ticket,
            caller,
            is_grafted,
            is_async: false,
            has_returned: false,
            is_filed: false,
            amounts: Amounts::NONE,
            host: Nanos(0),
            usage: Usage::default(),
            is_watched: true,
            open_part: None,
            stream: None,
            holds: 1,
            unsettled_parts: 0,
            live_parts: 0,
            sum: Sum::default(),
            suspicions: Vec::new(),
        })
    }

    /// A call, then its callers as far as they are open.
    pub(super) fn chain(&self, call: CallKey) -> impl Iterator<Item = CallKey> {
        let is_open = |&it: &CallKey| self.calls.get(it).is_some_and(|call| call.holds > 0);
        let caller = move |&call: &CallKey| self.calls[call].caller.filter(is_open);
        std::iter::successors(self.calls.contains_key(call).then_some(call), caller)
    }

    pub(super) fn add_part(&mut self, part: Part) -> PartKey {
        let call = &mut self.calls[part.call];
        call.unsettled_parts += 1;
        call.live_parts += 1;
        *call.open_part.insert(self.parts.insert(part))
    }

    /// The part that work for `call` goes to, unless the call is over.
    pub(super) fn part_for_work(&mut self, call: CallKey) -> Option<PartKey> {
        let Call { open_part, caller, sum, .. } =
            self.calls.get(call).filter(|call| call.holds > 0)?;
        let (open_part, caller) = (*open_part, *caller);
        let method = sum.failure.map_or(Method::Records, Method::Unmeasured);
        if open_part.is_some_and(|part| self.parts[part].has_body) {
            return open_part;
        }
        // The caller's part changes whenever it is polled or returns.
        let outer = caller.and_then(|caller| self.part_for_work(caller));
        let part = open_part.unwrap_or_else(|| {
            let mut part = Part::new(call, None, method, Moment::default());
            part.has_body = false;
            self.add_part(part)
        });
        self.parts[part].outer = outer;
        Some(part)
    }

    pub(super) fn end_part(&mut self, key: PartKey, ended: Moment, streams: &mut Streams) {
        let is_open = |&it: &PartKey| self.parts.get(it).is_some_and(|it| it.ended.is_none());
        let outer = self.parts[key].outer.filter(is_open);
        outer.inspect(|&outer| self.parts[outer].unsettled_children += 1);
        let part = &mut self.parts[key];
        (part.ended, part.outer) = (Some(ended), outer);
        part.mark_ends(key, streams);
        let call = &mut self.calls[part.call];
        call.open_part.take_if(|open| *open == key);
        call.stream = part.lanes.last().map(|lane| lane.stream).or(part.stream).or(call.stream);
    }

    /// Ends what helpers have done for a call while none of its own code was running.
    pub(super) fn end_helpers_part(
        &mut self,
        call: CallKey,
        streams: &mut Streams,
        figures: &mut Figures,
    ) {
        if let Some(key) = self.calls[call].open_part.filter(|&part| !self.parts[part].has_body) {
            let Part { began, lanes, .. } = &self.parts[key];
            let (began, has_work) = (*began, !lanes.is_empty());
            if let Some(timeline) = figures.timeline(self.calls[call].ticket).filter(|_| has_work) {
                self.parts[key].on_timeline =
                    timeline.add_call(self.calls[call].ticket, None, (began.tick, began.tick));
            }
            self.end_part(key, began, streams);
            self.check_part(key, streams, figures);
        }
    }

    pub(super) fn release(&mut self, call: CallKey, streams: &mut Streams, figures: &mut Figures) {
        let Some(Call { holds, .. }) = self.calls.get_mut(call).filter(|call| call.holds > 0)
        else {
            return;
        };
        if *holds == 1 {
            self.end_helpers_part(call, streams, figures);
        }
        self.calls[call].holds -= 1;
        self.check_call(call, figures);
    }

    /// Adds to its call whatever has become known of a part.
    pub(super) fn check_part(&mut self, key: PartKey, streams: &Streams, figures: &mut Figures) {
        let Some(part) = self.parts.get(key).filter(|part| part.ended.is_some()) else { return };
        let call = part.call;
        let is_known = part.unreached == 0 || part.failure.is_some();
        let (mut outer, mut spans) = (None, Coverage::default());
        if !part.is_settled && is_known && part.unsettled_children == 0 {
            outer = part.outer;
            part.children.intervals().iter().for_each(|&span| spans.add(span));
            self.settle(key, streams, figures);
        }
        if let Some(outer) = outer {
            let Part { events, longest_child, .. } = &self.parts[key];
            let read =
                events.iter().flatten().map(|it| it.elapsed).fold(*longest_child, Nanos::max);
            let outer = &mut self.parts[outer];
            outer.children.merge(spans);
            outer.longest_child = outer.longest_child.max(read);
            outer.unsettled_children -= 1;
        }
        let part = &self.parts[key];
        let has_busy = matches!(part.method, Method::TracedEvents | Method::Records)
            && !part.has_untraced_work
            && part.failure.is_none();
        if part.is_settled
            && (part.unrecorded == 0 || !has_busy)
            && let Some(part) = self.parts.remove(key)
        {
            let Call { sum, live_parts, .. } = &mut self.calls[call];
            *live_parts -= 1;
            sum.work.add(part.work);
            if let (Some(Ok(events)), false) = (&part.events, part.is_on_records)
                && has_busy
            {
                sum.add_idle(part.idle_time(events.elapsed, streams));
                sum.busy.merge(part.busy);
            } else {
                sum.lacks_records |= !has_busy && (part.events.is_some() || !part.lanes.is_empty());
            }
        }
        self.check_call(call, figures);
        outer.inspect(|&outer| self.check_part(outer, streams, figures));
    }

    fn settle(&mut self, key: PartKey, streams: &Streams, figures: &mut Figures) {
        let part = &mut self.parts[key];
        part.is_settled = true;
        let call = &mut self.calls[part.call];
        call.unsettled_parts -= 1;
        let (ticket, sum) = (call.ticket, &mut call.sum);
        let outcome = match (part.failure, &part.events) {
            (Some(reason), _) => Err(reason),
            _ if part.is_on_records && !part.lanes.is_empty() => {
                return self.settle_from_records(key, streams, figures);
            }
            (None, Some(Ok(events))) => Ok(events),
            (None, Some(Err(reason))) => Err(*reason),
            (None, None) => return,
        };
        match outcome {
            Ok(events) => {
                sum.has_work = true;
                sum.by_events += events.elapsed;
                figures.add_stream(ticket, events.stream);
                if let (Some(span), Some(positions)) = (part.on_timeline, &events.positions)
                    && let Some(timeline) = figures.timeline(ticket)
                {
                    timeline.add_events(span, events.stream, positions);
                }
            }
            Err(reason) => sum.failure = sum.failure.or(Some(reason)),
        }
    }

    fn settle_from_records(&mut self, key: PartKey, streams: &Streams, figures: &mut Figures) {
        let part = &mut self.parts[key];
        let Call { ticket, sum, .. } = &mut self.calls[part.call];
        let Span { window, doubt } = part.span();
        let events = part.events.as_ref().and_then(|events| events.as_ref().ok());
        let lacks_events = matches!(part.events, Some(Err(_))) && part.has_untraced_work;
        if lacks_events || (doubt.0 > 0 && part.busy.intervals().is_empty() && events.is_none()) {
            let why =
                part.events.take().and_then(Result::err).filter(|&why| why != Reason::Captured);
            sum.failure = sum.failure.or(why).or(Some(Reason::NoRecords));
            return;
        }
        let mut span = std::mem::take(&mut part.children);
        span.add(window);
        part.busy.intervals().iter().for_each(|&interval| span.add(interval));
        // Its events saw only one of its streams, so they can only show that it took longer.
        let unseen =
            events.map_or(Nanos(0), |events| events.elapsed.since(span.total())).min(doubt);
        sum.by_events += unseen.max(part.longest_child.since(span.total()));
        sum.doubt += doubt.since(unseen);
        sum.has_work = true;
        if part.method == Method::Records && !part.has_untraced_work {
            sum.add_idle(part.idle_time(span.total(), streams));
            sum.busy.merge(std::mem::take(&mut part.busy));
        } else {
            sum.lacks_records = true;
        }
        sum.by_records.get_or_insert_default().merge(span);

        let any_device =
            part.lanes.iter().find_map(|lane| lane.device).or(events.map(|it| it.stream.device));
        for lane in &part.lanes {
            let Some(device) = lane.device.or(any_device) else { continue };
            let stream = StreamLabel { device, id: lane.stream };
            figures.add_stream(*ticket, stream);
            if let (Some(span), Some(timeline)) = (part.on_timeline, figures.timeline(*ticket)) {
                let on_host = |time| part.began.tick_at(time);
                timeline.add_span(span, stream, (on_host(lane.span.0), on_host(lane.span.1)));
            }
        }
        if let Some(outer) = part.outer {
            self.parts[outer].children.add(window);
        }
    }

    /// Files the call's GPU time once that is known, and its busy time once the records are in.
    fn check_call(&mut self, key: CallKey, figures: &mut Figures) {
        let call = &mut self.calls[key];
        if call.holds > 0 || call.unsettled_parts > 0 {
            return;
        }
        let sample = call.sum.sample();
        if !std::mem::replace(&mut call.is_filed, true)
            && let Some(tally) = figures.tally(call.ticket)
        {
            tally.settle(call.ticket, sample, call.amounts);
            if call.is_watched && !matches!(sample, Err(Reason::SampledOut | Reason::Captured)) {
                tally.add_usage(call.ticket, call.usage);
            }
            tally.suspect(call.ticket, call.suspicions.drain(..).map(|(suspicion, _)| suspicion));
            let _ = sample.inspect(|sample| figures.pace.add(sample.gpu, call.host));
        }
        if call.live_parts == 0
            && let Some(Call { ticket, sum, .. }) = self.calls.remove(key)
            && let (Ok(sample), false) = (sample, sum.lacks_records)
            && let Some(tally) = figures.tally(ticket)
        {
            tally.add_busy(ticket, sum.busy.total(), sample.gpu, (sum.idle, sum.idle_of));
            tally.add_work(ticket, sum.work);
        }
    }
}

impl Sum {
    fn add_idle(&mut self, (idle, of): (Nanos, Nanos)) {
        self.idle += idle;
        self.idle_of += of;
    }
}
