//! One round of reading: hands the ledger the events and activity records that the GPU has finished.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::restart::Restarts;
use super::worker::{POLL_PERIOD, Request};
use super::{Runtime, records_held};
use crate::clock::{Moment, Tick};
use crate::cuda::cupti::{BUFFERS, Cupti};
use crate::cuda::{Context, Driver, EventReader, StreamKind};
use crate::ledger::PartKey;
use crate::limits::PENDING_RECORDS;
use crate::os::KeepErrno;
use crate::report::{Nanos, Reason};
use crate::sync::lock;

/// A context, a stream or tracing counts as left alone after this long.
const IDLE_AFTER: Duration = Duration::from_millis(20);
/// CUPTI returns a buffer only when all its work has finished. This long a wait is for a resident kernel.
const STUCK_AFTER: Nanos = Nanos(250_000_000);
/// How long a thread waits for a worker that may be stuck behind one of the host's driver calls.
const BRIEF_WAIT: Duration = Duration::from_millis(20);

/// What whoever reads keeps between rounds.
pub(super) struct Reading {
    pub(super) events: EventReader<PartKey>,
    /// While any is going on, only primary contexts are known to last.
    pub(super) green_teardowns: usize,
    flushed_at: Tick,
    pub(super) restarts: Restarts,
}

impl Reading {
    pub(super) fn new() -> Self {
        Self {
            events: EventReader::new(),
            green_teardowns: 0,
            flushed_at: Tick::default(),
            restarts: Restarts::default(),
        }
    }
}

impl Runtime {
    /// Never waits for the GPU. Returns whether anything had finished.
    pub(super) fn round(&self, request: Request) -> bool {
        let Some(driver) = self.shared.driver.get() else { return false };
        let (cupti, reading) = (self.shared.watching(), &mut *lock(&self.reading));
        driver.relaxed(|| {
            driver.devices();
            for context in driver.contexts() {
                context.forget_if_gone(cupti.is_some());
            }
            self.throttling.note_used(driver.contexts().iter().map(|context| context.device));
            let all_last = cupti.is_some() && reading.green_teardowns == 0;
            // Unwatched, nothing warns us of a reset. So a context in use is left to its own calls.
            let is_due = |unused_for| {
                cupti.is_some() || request > Request::Routine || unused_for >= IDLE_AFTER
            };
            let had_events = self.read_events(reading, |context, unused_for| {
                context.is_closed() || ((context.is_primary || all_last) && is_due(unused_for))
            });
            let had_records = self
                .shared
                .cupti
                .get()
                .is_some_and(|cupti| self.read_records(reading, (driver, cupti), request));
            self.shared.budget.tick(Tick::now());
            if self.shared.attention.is_on_demand() {
                self.cut_costs();
            }
            if let Some(cupti) = cupti {
                self.plan_restart(&mut reading.restarts, cupti, had_records);
            }
            // At exit, a context's teardown comes after the summary.
            if request <= Request::LetGo {
                let after = if request == Request::LetGo { Duration::ZERO } else { IDLE_AFTER };
                self.let_go_of_idle_contexts(reading, after);
            }
            had_events || had_records
        })
    }

    /// For a program that is over the budget.
    fn cut_costs(&self) {
        // Reading the logs first keeps the second reading short, and so the two counts close in time.
        let (attention, mut ledger) = (&self.shared.attention, self.ledger());
        self.shared.is_host_bound.store(ledger.is_host_bound(Tick::now()), Relaxed);
        if ledger.are_pools_busy(Tick::now()) {
            // The estimate needs the calls and their allocations as of one moment.
            attention.ignores_pools.store(true, Relaxed);
            ledger.take_counts();
            ledger.read_logs(&self.shared.logs, Tick::now(), Vec::new());
            ledger.ignore_pools();
        }
    }

    fn read_events(
        &self,
        reading: &mut Reading,
        may_read: impl Fn(&Context, Duration) -> bool,
    ) -> bool {
        let unread = self.ledger().take_unread();
        reading.events.add(unread);
        let mut readings = Vec::new();
        reading.events.read(may_read, |part, reading| readings.push((part, reading)));
        let had_any = !readings.is_empty();
        let mut ledger = lock(&self.ledger);
        for (part, reading) in readings {
            ledger.add_reading(part, reading);
        }
        had_any
    }

    /// For a host thread that is using the contexts that `is_used` picks, and so vouches for them.
    pub(super) fn read_events_here(&self, is_used: impl Fn(&Context) -> bool) {
        let Some(driver) = self.shared.driver.get() else { return };
        let began = Instant::now();
        loop {
            if let Ok(mut reading) = self.reading.try_lock() {
                driver.relaxed(|| self.read_events(&mut reading, |context, _| is_used(context)));
                return;
            }
            // The lock may be the worker's, which leaves these events alone.
            if !self.is_behind.load(Relaxed) || began.elapsed() > BRIEF_WAIT {
                return;
            }
            std::thread::sleep(POLL_PERIOD);
        }
    }

    fn read_records(
        &self,
        reading: &mut Reading,
        (driver, cupti): (&'static Driver, &Cupti),
        request: Request,
    ) -> bool {
        let (now, mut forced_because, mut must_be_back) = (Tick::now(), None, 0);
        let is_due = Duration::from(now.since(reading.flushed_at)) >= IDLE_AFTER;
        if is_due || request > Request::Routine {
            reading.flushed_at = now;
            cupti.check_timestamps();
            let silence = if request == Request::Routine { IDLE_AFTER.into() } else { Nanos(0) };
            self.query_silent_streams((driver, cupti), Tick(now.0.saturating_sub(silence.0)));
            let _ = driver.check(self.fault.swap(0, Relaxed));
            let ledger = lock(&self.ledger);
            let oldest = ledger.oldest_unrecorded();
            let is_stuck = oldest.is_some_and(|oldest| now.since(oldest) > STUCK_AFTER);
            forced_because = match request {
                _ if driver.take_fault() => Some(Reason::DriverError),
                Request::GiveUp => Some(Reason::Unfinished),
                Request::Finish if ledger.has_owned_work_finished() => Some(Reason::Unfinished),
                _ => (is_stuck && records_held(&ledger) > PENDING_RECORDS / 2)
                    .then_some(Reason::NoRecords),
            };
            drop(ledger);
            let lent = BUFFERS.lent();
            if oldest.is_some() {
                cupti.flush(forced_because.is_some());
                must_be_back = if forced_because.is_some() { lent } else { 0 };
            }
        }
        if (is_due || self.shared.attention.is_on_demand()) && !cupti.was_tracing_used() {
            cupti.stop_unheld_tracing();
        }
        if self.shared.records_are_full.load(Relaxed) || !cupti.can_trace() {
            cupti.stop_tracing();
        }
        let mut delivery = BUFFERS.take_delivery();
        if delivery.complete_through < must_be_back && cupti.is_subscribed() {
            cupti.note_takeover();
        }
        if cupti.has_lost_buffers() {
            (delivery.complete_through, delivery.damaged_through) = (u32::MAX, u32::MAX);
        }
        let had_any = !delivery.records.is_empty();
        // A GPU whose calls are all timed from records has no context that we know of.
        let runs = delivery.records.chunk_by(|a, b| a.device == b.device);
        self.throttling.note_used(runs.map(|records| records[0].device));
        let mut ledger = self.ledger();
        ledger.add_records(delivery, forced_because, now);
        if ledger.are_records_missing() && cupti.can_trace() && driver.first_error().is_none() {
            cupti.note_takeover();
        }
        if forced_because == Some(Reason::DriverError) {
            ledger.give_up_on_untraced_work();
        }
        had_any
    }

    /// Tells the ledger which of them are idle.
    fn query_silent_streams(&self, (driver, cupti): (&'static Driver, &Cupti), silent_since: Tick) {
        let mut silent = lock(&self.ledger).silent_streams(silent_since);
        if silent.is_empty() || !cupti.is_subscribed() {
            return;
        }
        // Only its own thread can name a per-thread stream.
        silent.retain(|stream| stream.kind != StreamKind::PerThread);
        for stream in self.shared.streams.with_ids(&silent) {
            let asked = Tick::now();
            if stream.enter(driver).and_then(|live| live.is_idle()) == Ok(true) {
                let known = Moment { tick: Tick::now(), timestamp: cupti.timestamp() };
                self.ledger().found_idle(stream.id, asked, known);
            }
        }
    }

    fn let_go_of_idle_contexts(&self, reading: &mut Reading, after: Duration) {
        for context in self.contexts() {
            if self.must_let_go_of(context) && reading.events.is_idle(context, after) {
                let mut releases = false;
                context.let_go(|| {
                    reading.events.add(self.ledger().take_unread());
                    releases = reading.events.is_idle(context, Duration::ZERO);
                    releases.then(|| self.shared.streams.begin_release()).is_none()
                });
                releases.then(|| self.shared.streams.end_release());
            }
        }
    }

    /// While the host is seen to hold its own reference, ours changes nothing.
    fn must_let_go_of(&self, context: &Context) -> bool {
        context.is_kept()
            && (self.shared.watching().is_none()
                || context.is_closed()
                || context.was_released.load(Relaxed))
    }

    pub(super) fn contexts(&self) -> Vec<&'static Context> {
        self.shared.driver.get().map_or_else(Vec::new, |driver| driver.contexts())
    }

    pub(super) fn has_work_pending(&self) -> bool {
        let ledger = self.ledger();
        ledger.records_held() > 0
            || ledger.owed() > 0
            || self.shared.watching().is_some_and(Cupti::is_tracing)
            || self.contexts().iter().any(|context| self.must_let_go_of(context))
    }

    /// Returns whether the round was done in time. Calls no CUDA function.
    pub(super) fn ask_worker(&self, request: Request, patience: Duration) -> bool {
        self.worker.ask(request, |waited| {
            waited < if self.is_driver_held() { BRIEF_WAIT.min(patience) } else { patience }
        })
    }

    pub(super) fn is_driver_held(&self) -> bool {
        self.driver_holders.load(Relaxed) > 0
    }

    /// For a thread whose log is full.
    pub(super) fn make_room(&self) {
        let _errno = KeepErrno::new();
        drop(self.ledger());
        // The host's threads may fill every core.
        if self.is_behind.load(Relaxed) {
            self.ask_worker(Request::Routine, BRIEF_WAIT);
        }
    }

    /// For a callback, which may not ask the driver itself.
    pub(super) fn check_devices(&self) {
        let (Some(driver), Some(cupti)) = (self.shared.driver.get(), self.shared.watching()) else {
            return;
        };
        if driver.known_devices().is_none() {
            let _errno = KeepErrno::new();
            self.worker.wake();
            self.ask_worker(Request::Routine, 10 * BRIEF_WAIT);
        }
        cupti.check_devices(driver.known_devices().unwrap_or_default());
    }
}
