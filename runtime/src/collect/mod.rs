//! Reads pending samples once the GPU has finished them, and files them in the registry.

mod backlog;
mod claim;
mod events;
mod finish;
mod host_log;
mod host_threads;
mod outbox;
mod replays;
mod traces;
mod worker;

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

pub(crate) use backlog::{EVENT_BACKLOG, TRACE_BACKLOG};
pub(crate) use claim::{BusySum, Claim, Joint, PollSum};
pub(crate) use events::{EventSpan, MarkerPair};
pub(crate) use finish::{final_report, limit_exit_wait};
pub(crate) use host_log::HostCall;
pub(crate) use host_threads::{is_behind, read_during_call, wait_until_read};
pub(crate) use outbox::{Counters, Ended, Mail, Outbox, Untimed};
pub(crate) use replays::Tag;
pub(crate) use traces::TraceItem;
pub(crate) use worker::{let_go_now, wake};

use crate::Report;
use crate::cuda::cupti::{self, Cupti};
use crate::cuda::{self, Context};
use crate::process;
use crate::registry::{NodeId, registry};
use crate::settings::settings;
use crate::sync::lock;

const POLL_PERIOD: Duration = Duration::from_micros(200);

static COLLECTOR: LazyLock<Mutex<Collector>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Collector {
    events: events::EventQueues,
    traces: traces::Traces,
    replays: replays::Replays,
    /// The final report is made, and the driver may be gone.
    stopped: bool,
}

impl Collector {
    fn take_mail(&mut self) {
        Outbox::empty_all(|thread, mail| {
            self.events.add(&mut mail.event_spans);
            self.traces.add(thread, mail);
        });
    }

    /// Files whatever has finished, and returns whether anything had. Never waits for the GPU.
    fn read(&mut self, may_read: impl Fn(&Context, Duration) -> bool) -> bool {
        // Records are taken first, so that the mail holds the note that expects each of them.
        let delivery = cupti::watching().map(|_| Cupti::take_delivery());
        self.take_mail();
        let traced = delivery.is_some_and(|delivery| self.traces.read(delivery));
        traced | self.events.read(may_read) | self.replays.read()
    }

    fn read_now(&mut self, may_read: impl Fn(&Context) -> bool) {
        if self.stopped {
            return;
        }
        self.take_mail();
        relaxed(|| {
            self.traces.flush();
            self.read(|context, _| may_read(context))
        });
    }

    fn report(&mut self, with_timeline: bool) -> Report {
        self.take_mail();
        let running: Vec<NodeId> = Outbox::read_counters();
        let snapshot = registry().snapshot(with_timeline && settings().timeline);
        snapshot.into_report(&running)
    }
}

fn relaxed<T>(work: impl FnOnce() -> T) -> T {
    match cuda::driver() {
        Ok(driver) => driver.relaxed(work),
        Err(_) => work(),
    }
}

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
    report_now(true, |_| true)
}

/// For our own threads, which cannot know what the host is doing. Copying the timeline takes long.
pub(crate) fn report_in_background(with_timeline: bool) -> Report {
    report_now(with_timeline, may_read_in_background)
}

/// Unwatched, only a primary context can be seen to be in teardown.
fn may_read_in_background(context: &Context) -> bool {
    context.is_primary || cupti::watching().is_some()
}

fn report_now(with_timeline: bool, may_read: fn(&Context) -> bool) -> Report {
    if !process::has_started() {
        return Report::default();
    }
    let mut collector = lock(&COLLECTOR);
    collector.read_now(may_read);
    collector.report(with_timeline)
}

/// Forgets everything measured so far, including calls that are in flight. A call that is running
/// shows as `still_running` until it returns, and is then forgotten too.
///
/// Functions that have had their warm-up do not have it again. Graph replays count when they
/// finish, so synchronise first to leave out those in flight.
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
    if !process::has_started() {
        return;
    }
    let reset = || {
        let mut collector = lock(&COLLECTOR);
        collector.read_now(|_| true);
        Outbox::read_counters();
        registry().reset();
    };
    #[cfg(feature = "metrics")]
    let reset = || process::metrics::publish_around(reset);
    reset();
}
