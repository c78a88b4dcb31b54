//! The timeline in Chrome's trace event format, which Perfetto opens.

use std::cmp::Reverse;
use std::io::{self, Write};

use serde::Serialize;

use super::names::Names;
use super::notes::timeline_cut;
use super::tracks::{self, Lane, Slice, What};
use super::{json, text};
use crate::Report;
use crate::report::{Nanos, Timeline};

const HOST_PID: u64 = 1;
/// Perfetto takes a thread whose id is that of its process for the main one, so lanes start higher.
const FIRST_TID: u64 = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trace<'a> {
    trace_events: Vec<Event<'a>>,
    display_time_unit: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Event<'a> {
    Span(Span<'a>),
    Metadata { ph: &'a str, name: &'a str, pid: u64, tid: u64, args: Metadata },
    Instant { ph: &'a str, s: &'a str, name: String, pid: u64, tid: u64, ts: f64 },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Metadata {
    Name { name: String },
    Order { sort_index: u64 },
}

#[derive(Serialize)]
struct Span<'a> {
    ph: &'a str,
    name: &'a str,
    cat: &'a str,
    pid: u64,
    tid: u64,
    ts: f64,
    dur: f64,
    #[serde(flatten)]
    arrow: Option<Arrow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Resized>,
}

/// Of a span that is not drawn as long as it was.
#[derive(Serialize)]
struct Resized {
    measured_ns: Nanos,
}

/// An end of the arrow from a call to its GPU span. Unlike a flow event, it needs no time to find
/// its slice by, which matters where nested calls share a marker.
#[derive(Serialize)]
struct Arrow {
    bind_id: usize,
    flow_out: bool,
    flow_in: bool,
}

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let empty = Timeline::default();
    let timeline = report.timeline.as_ref().unwrap_or(&empty);
    let names = Names::of(report);
    let lanes = tracks::lanes(timeline);
    let spans = Spans {
        timeline,
        tails: arrow_tails(&lanes, timeline),
        nodes: report.tree.iter().map(|node| names.title(&node.function)).collect(),
        kernels: timeline.kernel_names.iter().map(|name| text::plain(name)).collect(),
    };
    let mut events = Vec::new();
    let mut last_group = None;
    for (lane, tid) in lanes.iter().zip(FIRST_TID..) {
        let group = pid(lane);
        let mut describe = |name, args| {
            events.push(Event::Metadata { ph: "M", name, pid: group, tid, args });
        };
        if last_group.replace(group) != Some(group) {
            describe(
                "process_name",
                Metadata::Name { name: tracks::group_name(report, lane.device) },
            );
            describe("process_sort_index", Metadata::Order { sort_index: group });
        }
        describe("thread_name", Metadata::Name { name: lane.name.clone() });
        describe("thread_sort_index", Metadata::Order { sort_index: tid });
        events.extend(lane.slices.iter().map(|slice| Event::Span(spans.span(lane, tid, slice))));
    }
    if let Some(note) = timeline_cut(report) {
        let end = lanes.iter().flat_map(|lane| &lane.slices).map(|slice| slice.end).max();
        let ts = micros(end.unwrap_or_default());
        events.push(Event::Instant {
            ph: "i",
            s: "g",
            name: note,
            pid: HOST_PID,
            tid: FIRST_TID,
            ts,
        });
    }
    json::write(&Trace { trace_events: events, display_time_unit: "ns" }, out)
}

fn pid(lane: &Lane) -> u64 {
    HOST_PID + lane.device.map_or(0, |device| u64::from(device) + 1)
}

fn micros(time: Nanos) -> f64 {
    time.0 as f64 / 1000.0
}

/// For each call, the slice that Perfetto reads first. It drops an arrow that points back in time,
/// and a GPU span can seem to start a few microseconds before its call.
fn arrow_tails<'a>(lanes: &'a [Lane], timeline: &Timeline) -> Vec<Option<&'a Slice>> {
    let order = |slice: &Slice| (slice.start, Reverse(slice.end));
    let mut tails = vec![None; timeline.calls.len()];
    for slice in lanes.iter().flat_map(|lane| &lane.slices) {
        if let What::Call(call) = slice.what
            && tails[call].is_none_or(|tail| order(slice) < order(tail))
        {
            tails[call] = Some(slice);
        }
    }
    tails
}

/// Makes the event for each slice.
struct Spans<'a> {
    timeline: &'a Timeline,
    tails: Vec<Option<&'a Slice>>,
    nodes: Vec<String>,
    kernels: Vec<String>,
}

impl Spans<'_> {
    fn span(&self, lane: &Lane, tid: u64, slice: &Slice) -> Span<'_> {
        let (name, cat, arrow) = match slice.what {
            What::Kernel(index) => {
                (self.kernels.get(self.timeline.kernels[index].name), "kernel", None)
            }
            What::Call(index) => {
                let call = &self.timeline.calls[index];
                let on_gpu = lane.device.is_some();
                let cat = match (on_gpu, call.warmup) {
                    (true, false) => "gpu",
                    (true, true) => "gpu,warm-up",
                    (false, false) => "host",
                    (false, true) => "host,warm-up",
                };
                let is_tail = self.tails[index].is_some_and(|tail| std::ptr::eq(tail, slice));
                let arrow = Arrow { bind_id: index + 1, flow_out: is_tail, flow_in: !is_tail };
                let has_both_ends = call.thread.is_some() && !call.gpu.is_empty();
                (self.nodes.get(call.node), cat, has_both_ends.then_some(arrow))
            }
        };
        let drawn = slice.end.since(slice.start);
        Span {
            ph: "X",
            name: name.map_or("", String::as_str),
            cat,
            pid: pid(lane),
            tid,
            ts: micros(slice.start),
            dur: micros(drawn),
            arrow,
            args: (drawn != slice.measured).then_some(Resized { measured_ns: slice.measured }),
        }
    }
}
