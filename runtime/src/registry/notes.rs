//! The notes on the process as a whole.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use super::paths::Node;
use crate::report::{Note, Topic};
use crate::{cuda, process};

/// Why no call could have a GPU time, if that is so.
pub(super) fn why_no_cuda() -> Option<&'static str> {
    match cuda::driver() {
        Ok(driver) => {
            driver.is_unused().then_some("this process found no GPU, or never started CUDA")
        }
        Err(cause) => Some(cause),
    }
}

pub(super) fn all(no_cuda: Option<&str>, paths: &[&Node], lost_stamps: u64) -> Vec<Note> {
    if let Some(cause) = no_cuda {
        return vec![Note { topic: Topic::Driver, text: format!("host times only: {cause}") }];
    }
    let unwatched = process::why_unwatched().map(|cause| {
        format!("launches are not watched, so streams must be named and busy is unknown: {cause}")
    });
    let error = cuda::first_error().map(|error| {
        format!("the driver returned {error}; if a kernel faulted, find it with compute-sanitizer")
    });
    let unstamped = paths.iter().filter(|path| path.has_unstamped_work.load(Ordering::Relaxed));
    let unstamped: BTreeSet<_> = unstamped.map(|path| path.row.name.tidy()).collect();
    let unstamped = unstamped.first().map(|first| {
        let others = if unstamped.len() > 1 { " and others" } else { "" };
        format!(
            "replays of {first}{others} are not timed: when first captured, it had never queued \
             anything, or its stream was not known to be in this thread's capture. Time its caller, \
             or call it with GPU work before any capture begins"
        )
    });
    let lost = (lost_stamps > 0).then(|| {
        format!(
            "{lost_stamps} timestamps from graph replays were overwritten before they could be \
             read, so about {} calls are missing; time fewer functions inside the graph",
            lost_stamps.div_ceil(2)
        )
    });
    let notes = [
        (Topic::Watching, unwatched),
        (Topic::DriverError, error),
        (Topic::Graphs, unstamped),
        (Topic::Graphs, lost),
    ];
    notes.into_iter().filter_map(|(topic, text)| Some(Note { topic, text: text? })).collect()
}
