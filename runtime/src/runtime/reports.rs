//! `report` and `reset`, and what a report says of the process as a whole.

use std::collections::BTreeSet;
use std::time::Duration;

use super::start::has_started;
use super::worker::Request;
use super::{RUNTIME, Runtime};
use crate::clock::Tick;
use crate::cuda::Context;
use crate::probe::Thread;
use crate::report::{Device, Note, Report, Throttling, Topic};
use crate::settings::{rank, settings};
use crate::sync::lock;
use crate::{cuda, os};

/// How long a report waits for the worker, unless the host is holding up the driver.
const PATIENCE: Duration = Duration::from_secs(2);

/// Everything measured so far. It prints as the summary and serialises as the JSON report.
///
/// This never waits for the GPU: calls whose work is still in flight are counted as `unfinished`,
/// so synchronise first if you need them.
///
/// ```
/// #[gpu_timed::gpu_timed]
/// fn step() {}
///
/// step();
/// let report = gpu_timed::report();
/// println!("{report}");
/// # if !cfg!(feature = "off") {
/// assert_eq!(report.functions[0].calls, 1);
/// # }
/// ```
#[must_use]
pub fn report() -> Report {
    report_now(true)
}

/// Copying the timeline takes long.
pub(super) fn report_now(with_timeline: bool) -> Report {
    if !has_started() {
        return Report::default();
    }
    Thread::ignoring(|| {
        RUNTIME.catch_up(Request::Read, PATIENCE);
        RUNTIME.report(with_timeline)
    })
}

/// Forgets everything measured so far, including calls that are in flight. A call that is running
/// shows as `still_running` until it returns, and is then forgotten too.
///
/// Functions that have had their warm-up do not have it again. The next 2,000 calls are all measured,
/// unless there was a reset less than a second ago.
///
/// ```
/// #[gpu_timed::gpu_timed]
/// fn load() {}
///
/// load();
/// gpu_timed::reset();
/// assert!(gpu_timed::report().functions.is_empty());
/// ```
pub fn reset() {
    if !has_started() {
        return;
    }
    RUNTIME.shared.budget.renew_exact_calls(Tick::now());
    Thread::ignoring(|| RUNTIME.throttling.reset());
    let reset = || RUNTIME.ledger().reset(Tick::now(), settings().timeline);
    #[cfg(feature = "metrics")]
    let reset = || super::metrics::publish_around(reset);
    Thread::ignoring(reset);
}

impl Runtime {
    /// Has all that is finished read. Returns whether that was done in time.
    pub(super) fn catch_up(&self, request: Request, patience: Duration) -> bool {
        if self.worker.is_missing() {
            self.round(request);
        }
        let is_done = self.worker.is_missing() || self.ask_worker(request, patience);
        // Unwatched, the worker leaves alone any context that the host could destroy under it.
        if self.shared.watching().is_none() && self.contexts().iter().any(|it| !it.is_primary) {
            let current = self.shared.driver.get().and_then(|driver| driver.current_context());
            self.read_events_here(|context| Some(context.handle) == current);
        }
        is_done
    }

    /// How many samples [`catch_up`](Self::catch_up) can never read on this thread.
    pub(super) fn samples_out_of_reach(&self) -> usize {
        let Some(driver) = self.shared.driver.get().filter(|_| self.shared.watching().is_none())
        else {
            return 0;
        };
        let current = driver.current_context();
        let is_out_of_reach = |it: &Context| !it.is_primary && Some(it.handle) != current;
        self.reading.try_lock().map_or(0, |reading| reading.events.count(is_out_of_reach))
    }

    pub(super) fn report(&self, with_timeline: bool) -> Report {
        let no_cuda = why_no_cuda();
        let mut throttling = self.throttling.figures();
        let snapshot = self.ledger().snapshot(Tick::now(), with_timeline);
        let mut report = snapshot.into_report(no_cuda.is_none());
        report.never_called.retain(|name| settings().filter.admits(name));
        report.notes = match no_cuda {
            Some(cause) => {
                vec![Note { topic: Topic::Driver, text: format!("host times only: {cause}") }]
            }
            None => self.notes(),
        };
        let streams = report.functions.iter().flat_map(|function| &function.streams);
        let ordinals: BTreeSet<_> = streams.map(|stream| stream.device).collect();
        for process in &mut report.processes {
            (process.host, process.pid, process.rank) =
                (os::host_name(), std::process::id(), rank());
            process.devices =
                ordinals.iter().map(|&it| self.device(it, throttling.remove(&it))).collect();
        }
        report
    }

    fn device(&self, ordinal: u32, throttling: Option<Throttling>) -> Device {
        let known = self.shared.driver.get().and_then(|driver| driver.known_devices());
        let known = known.and_then(|devices| devices.get(ordinal as usize));
        Device {
            ordinal,
            name: known.and_then(|it| it.name.clone()).unwrap_or_else(|| format!("GPU {ordinal}")),
            peak_bytes_per_second: known.and_then(|it| it.peak_bytes_per_second),
            throttling,
        }
    }

    fn notes(&self) -> Vec<Note> {
        let watching = match self.shared.watching() {
            Some(cupti) => cupti.why_not_tracing().map(|cause| {
                format!("kernel records are off, so only events time calls and busy is unknown: {cause}")
            }),
            None => lock(&self.why_unwatched).as_ref().map(|cause| {
                format!("launches are not watched, so streams must be named and busy is unknown: {cause}")
            }),
        };
        let error = self.shared.driver.get().and_then(|driver| driver.first_error()).map(|error| {
            format!(
                "the driver returned {error}; if a kernel faulted, find it with compute-sanitizer"
            )
        });
        let notes = [(Topic::Watching, watching), (Topic::DriverError, error)];
        notes.into_iter().filter_map(|(topic, text)| Some(Note { topic, text: text? })).collect()
    }
}

/// Why no call could have a GPU time, if that is so.
fn why_no_cuda() -> Option<&'static str> {
    match cuda::driver() {
        Ok(driver) => {
            driver.is_unused().then_some("this process found no GPU, or never started CUDA")
        }
        Err(cause) => Some(cause),
    }
}
