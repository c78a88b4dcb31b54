//! The timeline's spans, in the rows where the page draws them.

use serde::Serialize;

use super::subjects::Subjects;
use crate::Report;
use crate::render::tracks::{self, Lane, What};
use crate::report::{GpuSpan, Nanos, Timeline};

#[derive(Serialize)]
pub(super) struct Track {
    group: String,
    name: String,
    is_gpu: bool,
    /// The spans at each depth.
    levels: Vec<Vec<PackedSpan>>,
}

/// Start, drawn length, measured length, subject, 1 for warm-up, and a number that the spans of
/// one call share, or 0 for a kernel.
type PackedSpan = [u64; 6];

pub(super) fn tracks(report: &Report, subjects: &mut Subjects<'_>) -> Vec<Track> {
    let Some(timeline) = &report.timeline else {
        return Vec::new();
    };
    let kernels: Vec<_> = timeline.kernel_names.iter().map(|name| subjects.kernel(name)).collect();
    let warmup = WarmupSpans::of(timeline);
    let track = |lane: Lane| Track {
        group: tracks::group_name(report, lane.device),
        is_gpu: lane.device.is_some(),
        levels: levels(&lane, timeline, &kernels, &warmup),
        name: lane.name,
    };
    tracks::lanes(timeline).into_iter().map(track).collect()
}

fn levels(
    lane: &Lane,
    timeline: &Timeline,
    kernels: &[usize],
    warmup: &WarmupSpans,
) -> Vec<Vec<PackedSpan>> {
    let mut levels: Vec<Vec<PackedSpan>> = Vec::new();
    for slice in &lane.slices {
        let (subject, is_warmup, call) = match slice.what {
            What::Call(call) => (timeline.calls[call].node, timeline.calls[call].warmup, call + 1),
            What::Kernel(index) => {
                let kernel = &timeline.kernels[index];
                (kernels[kernel.name], warmup.hold(kernel.span), 0)
            }
        };
        if levels.len() <= slice.depth {
            levels.push(Vec::new());
        }
        levels[slice.depth].push([
            slice.start.0,
            slice.end.since(slice.start).0,
            slice.measured.0,
            subject as u64,
            is_warmup.into(),
            call as u64,
        ]);
    }
    levels
}

/// When each stream ran warm-up calls, which is all that tells a warm-up kernel from the others.
/// Each is a stream, a start and an end. They are in order and do not overlap.
struct WarmupSpans(Vec<(usize, Nanos, Nanos)>);

impl WarmupSpans {
    fn of(timeline: &Timeline) -> Self {
        let spans = timeline.calls.iter().filter(|call| call.warmup).flat_map(|call| &call.gpu);
        let mut spans: Vec<_> =
            spans.map(|span| (span.stream, span.start_ns, span.end_ns)).collect();
        spans.sort_unstable();
        spans.dedup_by(|later, kept| {
            let overlaps = later.0 == kept.0 && later.1 <= kept.2;
            if overlaps {
                kept.2 = kept.2.max(later.2);
            }
            overlaps
        });
        Self(spans)
    }

    fn hold(&self, kernel: GpuSpan) -> bool {
        let middle = Nanos(kernel.start_ns.0.midpoint(kernel.end_ns.0));
        let begun = self
            .0
            .partition_point(|&(stream, start, _)| (stream, start) <= (kernel.stream, middle));
        self.0[..begun]
            .last()
            .is_some_and(|&(stream, _, end)| stream == kernel.stream && middle < end)
    }
}
