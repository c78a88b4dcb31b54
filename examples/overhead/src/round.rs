//! What a worker reports after one round.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use gpu_timed::Report;
use gpu_timed::report::Reason;
use serde::{Deserialize, Serialize};

/// One run of one case in one way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// From the first call until the GPU was done and every reading was in hand.
    pub wall_ns: f64,
    /// The part of it spent on closing the timer after the GPU was done.
    pub closing_ns: Option<f64>,
    /// What the timer read, if this way times the GPU.
    pub readings: Option<Readings>,
}

impl Round {
    /// A round that began at `start`, whose GPU work is done, and that ends with `close`.
    pub fn close<R>(start: Instant, close: impl FnOnce() -> R) -> (Self, R) {
        let done = Instant::now();
        let result = close();
        let end = Instant::now();
        let round = Self {
            wall_ns: (end - start).as_nanos() as f64,
            closing_ns: Some((end - done).as_nanos() as f64),
            readings: None,
        };
        (round, result)
    }
}

/// What a timer read in one round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readings {
    /// Calls that were measured.
    pub count: u64,
    /// The other calls, by reason.
    #[serde(default)]
    pub unmeasured: BTreeMap<Reason, u64>,
    /// The median GPU time of each timed function.
    pub medians_ns: Vec<f64>,
}

impl Readings {
    /// The calls that were measured, or went unmeasured for an `excused` reason.
    #[must_use]
    pub fn accounted_for(&self, excused: &[Reason]) -> u64 {
        let excused = excused.iter().filter_map(|reason| self.unmeasured.get(reason));
        self.count + excused.sum::<u64>()
    }

    /// Adds another thread's readings.
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.medians_ns.extend(other.medians_ns);
    }
}

impl From<&Report> for Readings {
    fn from(report: &Report) -> Self {
        let mut readings = Self::default();
        for function in &report.functions {
            readings.count += function.samples;
            let median = function.gpu_ns.as_ref().map(|stats| stats.p50.0 as f64);
            readings.medians_ns.extend(median);
            for (&reason, &calls) in &function.unmeasured {
                *readings.unmeasured.entry(reason).or_default() += calls;
            }
        }
        readings
    }
}

/// Asks gpu-timed for reports until nothing is unfinished, for a second at most.
#[must_use]
pub fn complete_report() -> Report {
    let deadline = Instant::now() + Duration::from_secs(1);
    loop {
        let report = gpu_timed::report();
        let mut functions = report.functions.iter();
        let waiting =
            functions.any(|function| function.unmeasured.contains_key(&Reason::Unfinished));
        if !waiting || Instant::now() > deadline {
            return report;
        }
    }
}

/// The value that the share `q` of `values` lie below, or NaN if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, q: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    if values.is_empty() {
        return f64::NAN;
    }
    values.sort_by(f64::total_cmp);
    let place = q * (values.len() - 1) as f64;
    let (below, above) = (values[place as usize], values[place.ceil() as usize]);
    below + (above - below) * place.fract()
}
