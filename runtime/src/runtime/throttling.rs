//! Follows NVML's counters of throttling while the GPUs are in use.
//!
//! NVML can take seconds to start and has no bound on any call. So it has a thread of its own, and
//! holds up neither the worker nor whoever waits for the worker.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::RUNTIME;
use super::throttle_tally::ThrottleTally;
use crate::cuda::{DeviceHandle, Driver, Nvml};
use crate::report::Throttling;
use crate::sync::lock;

/// Starting NVML holds up the host's allocations, most of which come first. Short runs do without it.
const START_AFTER: Duration = Duration::from_millis(500);
const PERIOD: Duration = Duration::from_secs(1);
/// However often the host asks for reports or resets.
const SHORTEST_PERIOD: Duration = Duration::from_millis(100);
/// A report that gets no reading in this time makes do with the one before.
const REPORT_PATIENCE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct ThrottleWatch {
    /// Never held during a call into NVML.
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The GPUs that have been used, by ordinal.
    tallies: BTreeMap<u32, ThrottleTally>,
    reader: Reader,
    asked_at: Option<Instant>,
    /// Whether a GPU has come into use, or there was a reset, since then.
    needs_first_reading: bool,
    /// Whether the worker has been awake since then.
    was_in_use: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Reader {
    #[default]
    Unstarted,
    Idle,
    /// Starting or reading. It stays so if there is no NVML, or no thread to spare.
    Busy,
}

impl State {
    fn was_asked_within(&self, period: Duration) -> bool {
        self.asked_at.is_some_and(|at| at.elapsed() < period)
    }

    fn ask(&mut self) {
        (self.reader, self.asked_at) = (Reader::Busy, Some(Instant::now()));
        (self.needs_first_reading, self.was_in_use) = (false, false);
    }
}

impl ThrottleWatch {
    pub(super) fn note_used(&self, devices: impl Iterator<Item = DeviceHandle>) {
        let state = &mut *lock(&self.state);
        for device in devices {
            state.tallies.entry(device.0).or_insert_with(|| {
                state.needs_first_reading = true;
                ThrottleTally::new(Instant::now())
            });
        }
    }

    /// For the worker, in each round while the GPUs have timed work. It never waits for NVML.
    pub(super) fn read_if_due(&self) {
        let Some(driver) = RUNTIME.shared.driver.get().filter(|it| it.known_devices().is_some())
        else {
            return;
        };
        let mut state = lock(&self.state);
        state.was_in_use = true;
        let period = if state.needs_first_reading { SHORTEST_PERIOD } else { PERIOD };
        if state.tallies.is_empty()
            || state.reader == Reader::Busy
            || state.was_asked_within(period)
        {
            return;
        }
        let is_unstarted = state.reader == Reader::Unstarted;
        state.ask();
        drop(state);
        self.changed.notify_all();
        if is_unstarted {
            super::spawn("gpu-timed-nvml", || RUNTIME.throttling.run(driver));
        }
    }

    pub(super) fn reset(&self) {
        let (mut state, now) = (lock(&self.state), Instant::now());
        state.tallies.values_mut().for_each(|tally| *tally = ThrottleTally::new(now));
        state.needs_first_reading = true;
    }

    /// The figures by ordinal, with a new reading if one is to be had at once.
    pub(super) fn figures(&self) -> BTreeMap<u32, Throttling> {
        let mut state = lock(&self.state);
        if state.reader == Reader::Idle
            && state.was_in_use
            && !state.was_asked_within(SHORTEST_PERIOD)
        {
            state.ask();
            self.changed.notify_all();
            let waited = self
                .changed
                .wait_timeout_while(state, REPORT_PATIENCE, |it| it.reader == Reader::Busy);
            (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        let tallies = state.tallies.iter();
        tallies.filter_map(|(&ordinal, tally)| Some((ordinal, tally.figures()?))).collect()
    }

    fn run(&self, driver: &Driver) {
        std::thread::sleep(START_AFTER);
        let Some(nvml) = Nvml::open() else { return };
        let (devices, mut handles) = (driver.known_devices().unwrap_or_default(), BTreeMap::new());
        loop {
            let ordinals: Vec<u32> = lock(&self.state).tallies.keys().copied().collect();
            for ordinal in ordinals {
                let find = || nvml.device(devices.get(ordinal as usize)?.uuid?);
                let Some(handle) = *handles.entry(ordinal).or_insert_with(find) else { continue };
                let (taken, counters) = (Instant::now(), nvml.counters(handle));
                if let Some(tally) = lock(&self.state).tallies.get_mut(&ordinal) {
                    tally.add(taken, counters);
                }
            }
            let mut state = lock(&self.state);
            state.reader = Reader::Idle;
            self.changed.notify_all();
            drop(self.changed.wait_while(state, |it| it.reader == Reader::Idle));
        }
    }
}
