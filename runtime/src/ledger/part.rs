//! One part of a call: a plain call's body, one poll, or what helpers did outside those.
//!
//! On one stream its GPU time is what events around it read, whether they were recorded or are worked
//! out from records. On several, it is its own operations, its children, and all the time from when
//! every one of its streams has got past earlier work.

use super::calls::{CallKey, PartKey};
use super::coverage::Coverage;
use super::queue::{Mark, Reached};
use super::records::Outcome;
use super::streams::Streams;
use super::tally::Work;
use super::timeline::SpanId;
use crate::clock::{Interval, Moment, Tick, Timestamp};
use crate::cuda::cupti::Activity;
use crate::cuda::{DeviceHandle, EventReading, StreamId};
use crate::log::{Lapse, Launch, Method};
use crate::report::{Nanos, Reason};

/// A call that makes a stream for each step would gather them for ever.
const MOST_LANES: usize = 64;
/// A wait for another stream that is no longer than this cannot be told from backlog.
const NEGLIGIBLE: Nanos = Nanos(20_000);
/// Less doubt than this is within what a first call reads for turning records on.
const UNMARKED: Nanos = Nanos(50_000);
/// The most that markers add to a span, which is not the host's doing.
const MARKER_COST: Nanos = Nanos(5_000);

/// A part's use of one stream.
pub(super) struct Lane {
    pub(super) stream: StreamId,
    pub(super) device: Option<DeviceHandle>,
    pub(super) span: Interval,
    last_launch: Tick,
    has_start_mark: bool,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(super) struct Part {
    pub(super) call: CallKey,
    /// The part that it runs in, on this thread or another.
    pub(super) outer: Option<PartKey>,
    pub(super) method: Method,
    /// The stream that is named for it, or that its events are on.
    pub(super) stream: Option<StreamId>,
    /// Helpers' work has no body around it, so it begins with its first launch and ends with its last.
    pub(super) has_body: bool,
    pub(super) began: Moment,
    pub(super) lead: Nanos,
    pub(super) ended: Option<Moment>,
    pub(super) lanes: Vec<Lane>,
    pub(super) on_timeline: Option<SpanId>,
    /// Marks and pairs of events that have yet to be reached.
    pub(super) unreached: u32,
    pub(super) unrecorded: u32,
    /// Parts that ended inside it and have yet to give it their spans.
    pub(super) unsettled_children: u32,
    /// The longest that events have read inside it. They do not tell where that span lies.
    pub(super) longest_child: Nanos,
    pub(super) is_settled: bool,
    pub(super) events: Option<Result<EventReading, Reason>>,
    pub(super) failure: Option<Reason>,
    /// Whether it needs records for its GPU time.
    pub(super) is_on_records: bool,
    pub(super) has_untraced_work: bool,
    pub(super) lapse: Option<Lapse>,
    /// The latest of its lanes' starts and ends, each at the earliest and at the latest.
    start: Interval,
    end: Interval,
    /// Its kernels and copies.
    pub(super) busy: Coverage,
    /// The spans of the parts inside it.
    pub(super) children: Coverage,
    /// When its thread was blocked on the GPU.
    pub(super) waits: Coverage,
    pub(super) work: Work,
}

/// A part's GPU time, as worked out from records.
pub(super) struct Span {
    /// From when all its streams were its own.
    pub(super) window: Interval,
    /// How much longer it may have been.
    pub(super) doubt: Nanos,
}

impl Part {
    pub(super) fn new(
        call: CallKey,
        outer: Option<PartKey>,
        method: Method,
        began: Moment,
    ) -> Self {
        Self {
            call,
            outer,
            method,
            stream: None,
            has_body: true,
            began,
            lead: Nanos(0),
            ended: None,
            lanes: Vec::new(),
            on_timeline: None,
            unreached: 0,
            unrecorded: 0,
            unsettled_children: 0,
            longest_child: Nanos(0),
            is_settled: false,
            events: None,
            failure: None,
            is_on_records: method == Method::Records,
            has_untraced_work: false,
            lapse: None,
            start: Interval::default(),
            end: Interval::default(),
            busy: Coverage::default(),
            children: Coverage::default(),
            waits: Coverage::default(),
            work: Work::default(),
        }
    }

    pub(super) fn has_lane(&self, stream: StreamId) -> bool {
        self.lanes.iter().rev().any(|lane| lane.stream == stream)
    }

    pub(super) fn is_measured(&self) -> bool {
        !matches!(self.method, Method::Unmeasured(_))
    }

    /// Call this before the launch joins its queue. `clocks` is when it was queued.
    pub(super) fn add_launch(
        &mut self,
        key: PartKey,
        (launch, logged): (&Launch, Tick),
        clocks: Moment,
        streams: &mut Streams,
    ) {
        if let Some(lane) = self.lanes.iter_mut().rev().find(|lane| lane.stream == launch.stream) {
            lane.last_launch = logged;
            return;
        }
        if self.lanes.is_empty() {
            if !self.has_body {
                self.began = clocks;
            } else if self.began.timestamp == Timestamp::UNREAD {
                self.began.timestamp = clocks.timestamp_at(self.began.tick);
            }
            // The program alone would have launched that much sooner.
            let began = self.began.timestamp.after(Nanos(u64::from(launch.held_up) * 1_000));
            let began = began.min(clocks.timestamp).max(self.began.timestamp);
            self.start = (began, began);
        } else if self.lanes.len() == MOST_LANES {
            streams.add_user(self.lanes.remove(0).stream, -1);
        }
        let (stream, span) =
            (launch.stream, (self.start.0.min(self.began.timestamp), Timestamp::UNREAD));
        self.lanes.push(Lane {
            stream,
            device: None,
            span,
            last_launch: logged,
            has_start_mark: false,
        });
        streams.add_user(stream, 1);
        self.is_on_records |= self.is_measured() && self.stream != Some(stream);
        if self.is_on_records {
            self.mark_starts(key, streams);
        }
    }

    fn mark_starts(&mut self, part: PartKey, streams: &mut Streams) {
        for lane in self.lanes.iter_mut().filter(|lane| !lane.has_start_mark) {
            lane.has_start_mark = true;
            self.unreached += 1;
            streams.add_mark(lane.stream, Mark { part, is_start: true, at: self.began.tick });
        }
    }

    /// Call this once `ended` is set.
    pub(super) fn mark_ends(&mut self, part: PartKey, streams: &mut Streams) {
        let ended = self.ended.filter(|_| self.has_body);
        if self.is_on_records && self.failure.is_none() {
            self.mark_starts(part, streams);
            let floor = ended.map_or(Timestamp::UNREAD, |ended| ended.timestamp);
            self.end = (self.end.0.max(floor), self.end.1.max(floor));
            for lane in &mut self.lanes {
                let at = ended.map_or(Tick(lane.last_launch.0 + 1), |ended| ended.tick);
                lane.span.1 = lane.span.1.max(floor);
                // Nothing tells where unwatched work ends, so the call is taken to end as it returns.
                if self.lapse.is_none() {
                    self.unreached += 1;
                    streams.add_mark(lane.stream, Mark { part, is_start: false, at });
                }
            }
        }
        self.lanes.iter().for_each(|lane| streams.add_user(lane.stream, -1));
    }

    pub(super) fn reach(&mut self, stream: StreamId, mark: Mark, reached: Reached) {
        self.unreached -= 1;
        let Reached { mut earliest, mut latest, hides_work } = reached;
        if !hides_work {
            // A wait that did not hold back the next operation was most likely over long before.
            let was_brief = latest.since(earliest.max(self.began.timestamp)) <= NEGLIGIBLE;
            (earliest, latest) =
                if mark.is_start && was_brief { (latest, latest) } else { (earliest, earliest) };
        }
        let edge = if mark.is_start { &mut self.start } else { &mut self.end };
        *edge = (edge.0.max(earliest), edge.1.max(latest));
        if let Some(lane) = self.lanes.iter_mut().find(|lane| lane.stream == stream) {
            let (edge, time) = if mark.is_start {
                (&mut lane.span.0, latest)
            } else {
                (&mut lane.span.1, earliest)
            };
            *edge = time.max(*edge);
        }
    }

    pub(super) fn add_outcome(&mut self, stream: StreamId, outcome: &Outcome) {
        self.unrecorded -= 1;
        self.has_untraced_work |= !outcome.is_whole;
        if self.is_on_records {
            self.failure = self.failure.or(outcome.failure);
        }
        for (interval, record) in &outcome.records {
            self.busy.add(*interval);
            match record.activity {
                Activity::Kernel => self.work.kernels.add(interval.1.since(interval.0).0, 1),
                Activity::Copy(bytes) => self.work.copied_bytes += bytes,
                Activity::Memset => {}
            }
        }
        if let Some((_, record)) = outcome.records.first()
            && let Some(lane) = self.lanes.iter_mut().rev().find(|lane| lane.stream == stream)
        {
            lane.device = Some(record.device);
        }
    }

    /// For a part on records whose marks have all been reached.
    pub(super) fn span(&self) -> Span {
        let first_ran = self.busy.intervals().first().filter(|_| self.lanes.len() == 1);
        // The two clocks agree only to some microseconds, and records have the last word.
        let start = first_ran.map_or(self.start.1, |first| self.start.1.min(first.0));
        let window = (start, self.end.0.max(start));
        let mut doubt = start.since(self.start.0) + self.end.1.since(window.1);
        if self.has_untraced_work {
            doubt += start.since(self.lanes.iter().map(|lane| lane.span.0).min().unwrap_or(start));
        }
        if self.lapse == Some(Lapse::MaybeBusy) {
            doubt += window.1.since(window.0);
        }
        // A twentieth of the reading is not worth a mark either.
        let allowed = UNMARKED.max(Nanos(window.1.since(window.0).0 / 20));
        Span { window, doubt: if doubt > allowed { doubt } else { Nanos(0) } }
    }

    /// For how long the GPU had nothing to run while the part's host code was working, and for how
    /// long the part was open or on the GPU. `gpu` is its GPU time.
    pub(super) fn idle_time(&self, gpu: Nanos, streams: &Streams) -> (Nanos, Nanos) {
        let Some(ended) = self.ended.filter(|_| self.has_body) else { return (Nanos(0), gpu) };
        let open = (self.began.timestamp, ended.timestamp);
        let unused =
            |interval: Interval| interval.1.since(interval.0).since(streams.busy.within(interval));
        let kept_waits = self.waits.intervals().iter();
        let older_waits =
            self.waits.total().since(kept_waits.clone().map(|it| it.1.since(it.0)).sum());
        let while_waiting = older_waits + kept_waits.copied().map(unused).sum();
        let idle =
            unused(open).since(while_waiting).min(gpu.since(self.busy.total())).since(MARKER_COST);
        let is_sure =
            idle.0 == 0 || !streams.may_hide_work((self.began, ended), |it| self.has_lane(it));
        (if is_sure { idle } else { Nanos(0) }, gpu.max(open.1.since(open.0)))
    }
}
