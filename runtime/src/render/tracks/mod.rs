//! Lays the timeline out in lanes, within each of which spans nest strictly.

mod edges;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::text;
use crate::Report;
use crate::report::{CallSpan, Nanos, Timeline};

/// The lanes that are tried besides the newest, which bounds the work for each span.
const LANES_TRIED: usize = 64;

/// Where spans are drawn: a host thread, a stream, a stream's kernels, or the overflow of one.
pub(super) struct Lane {
    /// None for a host thread.
    pub(super) device: Option<u32>,
    pub(super) name: String,
    /// By start, and outer before inner.
    pub(super) slices: Vec<Slice>,
}

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) start: Nanos,
    /// Always later than `start`.
    pub(super) end: Nanos,
    /// The length before its edges were moved to fit.
    pub(super) measured: Nanos,
    /// How many slices of its lane are around it.
    pub(super) depth: usize,
    pub(super) what: What,
}

impl Slice {
    fn call<'a>(&self, timeline: &'a Timeline) -> Option<&'a CallSpan> {
        match self.what {
            What::Call(call) => Some(&timeline.calls[call]),
            What::Kernel(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum What {
    /// With its index in [`Timeline::calls`].
    Call(usize),
    /// With its index in [`Timeline::kernels`].
    Kernel(usize),
}

/// The host threads, then each stream with its kernels beneath. Unused ones are left out.
pub(super) fn lanes(timeline: &Timeline) -> Vec<Lane> {
    let slice =
        |start, end: Nanos, what| Slice { start, end, measured: end.since(start), depth: 0, what };
    let mut threads: BTreeMap<usize, Vec<Slice>> = BTreeMap::new();
    let mut streams: BTreeMap<usize, [Vec<Slice>; 2]> = BTreeMap::new();
    for (index, call) in timeline.calls.iter().enumerate() {
        let what = What::Call(index);
        if let Some(thread) = call.thread {
            threads.entry(thread).or_default().push(slice(call.start_ns, call.end_ns, what));
        }
        for span in &call.gpu {
            streams.entry(span.stream).or_default()[0].push(slice(
                span.start_ns,
                span.end_ns,
                what,
            ));
        }
    }
    for (index, kernel) in timeline.kernels.iter().enumerate() {
        let slice = slice(kernel.span.start_ns, kernel.span.end_ns, What::Kernel(index));
        streams.entry(kernel.span.stream).or_default()[1].push(slice);
    }

    let mut lanes = Vec::new();
    let mut add = |device, name: &str, slices| {
        for (number, slices) in spread(slices, timeline).into_iter().enumerate() {
            let name = text::plain(name);
            let name = if number == 0 { name } else { format!("{name} ({})", number + 1) };
            lanes.push(Lane { device, name, slices });
        }
    };
    let names = thread_names(timeline);
    for (thread, slices) in threads {
        add(None, names.get(thread).map_or("thread", String::as_str), slices);
    }
    let mut streams: Vec<_> = (streams.into_iter())
        .filter_map(|(stream, slices)| Some((timeline.streams.get(stream)?, slices)))
        .collect();
    // Length first puts stream 9 before stream 10.
    streams.sort_by_key(|(stream, _)| (stream.device, stream.name.len(), &stream.name));
    for (stream, [mut calls, mut kernels]) in streams {
        edges::join_close(&mut calls);
        edges::follow_host_order(&mut calls, timeline);
        edges::trim_slight_overlaps(&mut kernels);
        add(Some(stream.device), &stream.name, calls);
        add(Some(stream.device), &format!("{} kernels", stream.name), kernels);
    }
    lanes
}

/// Pools give all their threads one name, so namesakes get a number.
fn thread_names(timeline: &Timeline) -> Vec<String> {
    let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
    for (thread, name) in timeline.threads.iter().enumerate() {
        namesakes.entry(name).or_default().push(thread);
    }
    let mut names = timeline.threads.clone();
    for threads in namesakes.values().filter(|threads| threads.len() > 1) {
        for (&thread, number) in threads.iter().zip(1..) {
            names[thread] = format!("{} #{number}", names[thread]);
        }
    }
    names
}

/// Puts each slice in the first lane where it crosses no other.
fn spread(mut slices: Vec<Slice>, timeline: &Timeline) -> Vec<Vec<Slice>> {
    for slice in &mut slices {
        slice.start = slice.start.min(Nanos(u64::MAX - 1));
        slice.end = slice.end.max(slice.start + Nanos(1));
    }
    // Of two calls with the same span, the caller began first, or has the lower node.
    slices.sort_by_key(|slice| {
        let call = slice.call(timeline).map(|call| (call.start_ns, call.node));
        (slice.start, Reverse(slice.end), call)
    });
    let mut lanes: Vec<Filling> = Vec::new();
    for slice in slices {
        let newest = lanes.len().checked_sub(1);
        let mut tried = (0..lanes.len().min(LANES_TRIED)).chain(newest);
        if !tried.any(|lane| lanes[lane].take(slice)) {
            let mut lane = Filling::default();
            lane.take(slice);
            lanes.push(lane);
        }
    }
    lanes.into_iter().map(|lane| lane.slices).collect()
}

#[derive(Default)]
struct Filling {
    slices: Vec<Slice>,
    /// The ends of the slices that are still open, outermost first.
    open: Vec<Nanos>,
}

impl Filling {
    /// Adds `slice`, which starts no earlier than any other, if it fits.
    fn take(&mut self, slice: Slice) -> bool {
        while self.open.pop_if(|end| *end <= slice.start).is_some() {}
        let may_nest = matches!(slice.what, What::Call(_));
        let fits = self.open.last().is_none_or(|&end| may_nest && slice.end <= end);
        if fits {
            self.slices.push(Slice { depth: self.open.len(), ..slice });
            self.open.push(slice.end);
        }
        fits
    }
}

/// Such as `GPU 0: NVIDIA H200`, or `host`.
pub(super) fn group_name(report: &Report, device: Option<u32>) -> String {
    let Some(ordinal) = device else {
        return "host".to_owned();
    };
    let mut devices = report.processes.iter().flat_map(|process| &process.devices);
    match devices.find(|device| device.ordinal == ordinal) {
        Some(device) => format!("GPU {ordinal}: {}", text::plain(&device.name)),
        None => format!("GPU {ordinal}"),
    }
}
