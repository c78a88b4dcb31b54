//! The timeline's spans, in the rows where the page draws them.

use serde::Serialize;

use super::subjects::Subjects;
use crate::Report;
use crate::render::tracks::{self, Lane, What};
use crate::report::Timeline;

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
    let track = |lane: Lane| Track {
        group: tracks::group_name(report, lane.device),
        is_gpu: lane.device.is_some(),
        levels: levels(&lane, timeline, &kernels),
        name: lane.name,
    };
    tracks::lanes(timeline).into_iter().map(track).collect()
}

fn levels(lane: &Lane, timeline: &Timeline, kernels: &[usize]) -> Vec<Vec<PackedSpan>> {
    let mut levels: Vec<Vec<PackedSpan>> = Vec::new();
    for slice in &lane.slices {
        let (subject, is_warmup, call) = match slice.what {
            What::Call(call) => (timeline.calls[call].node, timeline.calls[call].warmup, call + 1),
            What::Kernel(name) => (kernels[name], false, 0),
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
