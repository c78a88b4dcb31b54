//! Reads pending samples once the GPU has finished them, and files them in the registry.

mod backlog;
mod claim;
mod events;
mod outbox;
mod replays;
mod traces;
mod worker;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub(crate) use backlog::{EVENT_BACKLOG, TRACE_BACKLOG};
pub(crate) use claim::{BusySum, Claim, Joint, PollSum};
pub(crate) use events::{EventSpan, MarkerPair};
pub(crate) use outbox::{Counters, Ended, Mail, Outbox, Untimed};
pub(crate) use replays::Tag;
pub(crate) use traces::TraceItem;
pub(crate) use worker::{let_go_now, wake};

use crate::Report;
use crate::clock::Tick;
use crate::cuda::cupti::{self, Cupti};
use crate::cuda::{self, Context};
use crate::process;
use crate::registry::{NodeId, registry};
use crate::report::Nanos;
use crate::settings::settings;
use crate::sync::lock;

const POLL_PERIOD: Duration = Duration::from_micros(200);

/// How often a call that finds a backlog tries to help with it before it goes on.
const HELP_TRIES: u32 = 100;

/// Replays may be new ones, so they put off the exit by at most this many times its wait.
const REPLAY_WAITS: u32 = 12;

static COLLECTOR: LazyLock<Mutex<Collector>> = LazyLock::new(Mutex::default);
/// The most nanoseconds that the exit may wait in all. A signal shortens a wait that has begun.
static LONGEST_EXIT_WAIT: AtomicU64 = AtomicU64::new(u64::MAX);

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

    fn read_now(&mut self, may_read: impl Fn(&Context) -> bool) -> bool {
        if self.stopped {
            return false;
        }
        self.take_mail();
        relaxed(|| {
            self.traces.flush();
            self.read(|context, _| may_read(context))
        })
    }

    fn report(&mut self, with_timeline: bool) -> Report {
        self.take_mail();
        let running: Vec<NodeId> = Outbox::read_counters();
        let snapshot = registry().snapshot(with_timeline && settings().timeline);
        snapshot.into_report(&running)
    }

    /// Waits while the GPU makes progress on timed work. Returns whether all of it finished.
    fn wait_for_gpu(&mut self) -> bool {
        self.replays.read();
        let mut graph_ends = self.replays.mark_ends(Tick::now());
        let began = Instant::now();
        let (mut last_progress, mut least_owed) = (began, usize::MAX);
        loop {
            graph_ends
                .retain(|(context, end)| context.enter().is_some_and(|live| live.is_ahead(end)));
            // Other threads may go on queuing work, which is no progress for what we are waiting for.
            let replays_advance = self.replays.read()
                && !graph_ends.is_empty()
                && began.elapsed() < settings().exit_wait.saturating_mul(REPLAY_WAITS);
            self.read_now(|_| true);
            let owed = EVENT_BACKLOG.waiting() + self.traces.owed() + graph_ends.len();
            if owed == 0 {
                return true;
            }
            if owed < least_owed || replays_advance {
                (last_progress, least_owed) = (Instant::now(), owed.min(least_owed));
            }
            let longest = Nanos(LONGEST_EXIT_WAIT.load(Ordering::Relaxed));
            if last_progress.elapsed() >= settings().exit_wait || began.elapsed() >= longest.into()
            {
                self.traces.give_up();
                self.read(|_, _| true);
                return false;
            }
            std::thread::sleep(POLL_PERIOD);
        }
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

pub(crate) fn limit_exit_wait(longest: Duration) {
    LONGEST_EXIT_WAIT.fetch_min(Nanos::from(longest).0, Ordering::Relaxed);
}

/// Waits for timed work in flight, and makes the last report. Also says whether that work finished.
pub(crate) fn final_report() -> (Report, bool) {
    let mut collector = lock(&COLLECTOR);
    let finished = relaxed(|| collector.wait_for_gpu());
    collector.stopped = true;
    (collector.report(true), finished)
}

/// Whether the worker is not keeping up, as happens when the host's threads fill every core.
#[inline]
pub(crate) fn is_behind() -> bool {
    EVENT_BACKLOG.is_piling_up() || TRACE_BACKLOG.is_piling_up()
}

/// Reads on the calling thread, which is using `context` and so cannot be destroying it.
pub(crate) fn read_during_call(context: Option<&Context>) {
    let watched = cupti::watching().is_some();
    for _ in 0..HELP_TRIES {
        if let Ok(mut collector) = COLLECTOR.try_lock() {
            if !collector.stopped {
                relaxed(|| {
                    if TRACE_BACKLOG.is_piling_up() {
                        collector.traces.flush_if_due();
                    }
                    collector.read(|other, _| {
                        watched || context.is_some_and(|ours| std::ptr::eq(other, ours))
                    })
                });
            }
            return;
        }
        if !is_behind() {
            return;
        }
        // Whoever is reading needs this core.
        std::thread::sleep(POLL_PERIOD);
    }
}

/// Holds up a teardown until the worker has read the samples that it would destroy. The teardown
/// would wait for their work anyway. Calls no CUDA function.
pub(crate) fn wait_until_read(context: &Context) {
    let began = Instant::now();
    while began.elapsed() < settings().exit_wait {
        if let Ok(mut collector) = COLLECTOR.try_lock() {
            collector.take_mail();
            if collector.stopped || !collector.events.has_samples(context) {
                return;
            }
        }
        std::thread::sleep(POLL_PERIOD);
    }
}
