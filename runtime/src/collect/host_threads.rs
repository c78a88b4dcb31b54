//! The collector's work that falls to the host's own threads.

use std::time::Instant;

use super::{COLLECTOR, EVENT_BACKLOG, POLL_PERIOD, TRACE_BACKLOG, relaxed};
use crate::cuda::{Context, cupti};
use crate::settings::settings;

/// How often a call that finds a backlog tries to help with it before it goes on.
const HELP_TRIES: u32 = 100;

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
