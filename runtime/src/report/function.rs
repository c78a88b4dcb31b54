//! The figures of one function.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ColdStart, Drift, Mean, Nanos, Quantity, Reason, Shortfall, Sketch, Stats};

/// The figures of one function and label.
///
/// Always `calls = warmup_calls + samples + sum(unmeasured)`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// Its path with `Self` type and generic arguments, or the `name` that it was given.
    pub name: String,
    /// The value of `label`.
    pub label: Option<String>,
    /// All calls. A graph replay counts as one.
    pub calls: u64,
    /// Calls that are reported apart, in [`warmup`](Self::warmup).
    pub warmup_calls: u64,
    /// Calls with a GPU time.
    pub samples: u64,
    /// Calls with no GPU time, by reason.
    pub unmeasured: BTreeMap<Reason, u64>,
    /// Calls that may have done more than their GPU time shows, by cause.
    #[serde(default)]
    pub lower_bounds: BTreeMap<Shortfall, u64>,
    /// The span on the GPU's timeline, idle gaps included.
    pub gpu_ns: Option<Stats>,
    /// The part of the span in which its kernels and copies ran, for the calls that were traced.
    pub busy_ns: Option<Stats>,
    /// Wall time of the call on the CPU.
    pub host_ns: Option<Stats>,
    /// The part of that in which its thread was blocked on the GPU, if it ever was.
    #[serde(default)]
    pub wait_ns: Option<Stats>,
    /// What its calls did, as far as that was seen.
    #[serde(default)]
    pub means: BTreeMap<Quantity, Mean>,
    /// Device memory that its calls asked the driver for themselves, freed or not.
    #[serde(default)]
    pub allocated_bytes: u64,
    /// What each call kept of that on average, if it piled up over the run. Otherwise zero.
    #[serde(default)]
    pub kept_bytes_per_call: u64,
    /// Set if its first calls past warm-up distort its mean.
    #[serde(default)]
    pub cold_start: Option<ColdStart>,
    /// Set if its GPU time changed during the run.
    #[serde(default)]
    pub drift: Option<Drift>,
    /// Samples read from a pair of CUDA events.
    pub event_samples: u64,
    /// Samples read from CUPTI's kernel records.
    pub record_samples: u64,
    /// Samples read from the kernel records of a replayed graph.
    pub replay_samples: u64,
    /// Busy time over span for each traced call, in thousandths.
    pub busy_permille: Sketch,
    /// For each traced call, the part of it in which the GPU had nothing to run while its host code
    /// was working, in thousandths.
    #[serde(default)]
    pub idle_permille: Sketch,
    /// The figures of the warm-up calls.
    pub warmup: Warmup,
    /// What `bytes` gave for the samples.
    pub bytes: Option<Throughput>,
    /// What `flops` gave for the samples.
    pub flops: Option<Throughput>,
    /// The streams that its samples ran on: the first [`StreamUse::MOST_LISTED`], sorted.
    pub streams: Vec<StreamUse>,
    /// Kernels and copies that it queued itself, past warm-up, with `GPU_TIMED_KERNELS=1`.
    pub kernels: Vec<Kernel>,
    /// Without that setting, the heaviest of those, estimated for all its calls from the traced ones.
    #[serde(default)]
    pub estimated_kernels: Vec<Kernel>,
}

/// The figures of a function's warm-up calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warmup {
    /// GPU spans of those that were measured.
    pub gpu_ns: Option<Stats>,
    /// Wall times on the CPU.
    pub host_ns: Option<Stats>,
    /// The GPU span of the function's very first call.
    pub first_gpu_ns: Option<Nanos>,
    /// The wall time of the function's very first call.
    pub first_host_ns: Option<Nanos>,
}

/// An amount of work and the GPU time that it took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Throughput {
    /// Bytes or floating-point operations, summed.
    pub amount: f64,
    /// The GPU time of the same calls.
    pub gpu_ns: Nanos,
}

impl Throughput {
    pub(crate) fn merge(into: &mut Option<Self>, other: Option<Self>) {
        if let Some(other) = other {
            let sum = into.get_or_insert_default();
            sum.amount += other.amount;
            sum.gpu_ns += other.gpu_ns;
        }
    }
}

/// A stream on a device.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamUse {
    /// The device's number in its process.
    pub device: u32,
    /// Such as `legacy stream`, `per-thread stream 15` or `stream 14`.
    pub name: String,
}

impl StreamUse {
    /// How many streams a function lists at most.
    pub const MOST_LISTED: usize = 16;
}

impl fmt::Display for StreamUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} {}", self.device, self.name)
    }
}

/// All runs of one kernel, or one kind of copy, in a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// Its demangled name.
    pub name: String,
    /// How often it ran.
    pub calls: u64,
    /// For how long in all.
    pub total_ns: Nanos,
}

impl Kernel {
    const MOST_ESTIMATED: usize = 8;

    pub(crate) fn merge(into: &mut Vec<Self>, others: &[Self]) {
        for kernel in others {
            match into.iter_mut().find(|known| known.name == kernel.name) {
                Some(known) => {
                    known.calls = known.calls.saturating_add(kernel.calls);
                    known.total_ns += kernel.total_ns;
                }
                None => into.push(kernel.clone()),
            }
        }
    }

    pub(crate) fn scale(&mut self, by: f64) {
        let scaled = |number: u64| (number as f64 * by).round() as u64;
        (self.calls, self.total_ns) = (scaled(self.calls), Nanos(scaled(self.total_ns.0)));
    }

    pub(crate) fn sort(kernels: &mut [Self]) {
        kernels.sort_by(|a, b| (Reverse(a.total_ns), &a.name).cmp(&(Reverse(b.total_ns), &b.name)));
    }

    /// Names are long, and light kernels' estimates say little.
    pub(crate) fn keep_heaviest(kernels: &mut Vec<Self>) {
        Self::sort(kernels);
        kernels.truncate(Self::MOST_ESTIMATED);
    }
}

impl Function {
    /// How many sketches it can have.
    pub(crate) const SKETCHES: usize = 8;

    /// `None` if it was not seen.
    #[must_use]
    pub fn mean(&self, quantity: Quantity) -> Option<f64> {
        self.means.get(&quantity).map(|mean| mean.value())
    }

    /// What tells it from the other entries of [`Report::functions`](super::Report::functions).
    pub(crate) fn key(&self) -> (&str, Option<&str>) {
        (&self.name, self.label.as_deref())
    }

    /// Each of `functions` under its [`key`](Self::key).
    pub(crate) fn by_key(functions: &[Self]) -> HashMap<(&str, Option<&str>), &Self> {
        functions.iter().map(|function| (function.key(), function)).collect()
    }

    /// How many calls went unmeasured for `reason`.
    pub(crate) fn unmeasured_for(&self, reason: Reason) -> u64 {
        self.unmeasured.get(&reason).copied().unwrap_or(0)
    }

    /// Adds the calls of `other`, keeping this one's name and label.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.add_totals(other);
        let theirs = other.sketches();
        self.update_sketches(|place, sketch| {
            sketch.merge(theirs[place].unwrap_or(&Sketch::default()));
        });
    }

    /// Each sketch that a function can have, in a fixed place.
    pub(crate) fn sketches(&self) -> [Option<&Sketch>; Self::SKETCHES] {
        let all = [
            &self.gpu_ns,
            &self.busy_ns,
            &self.host_ns,
            &self.wait_ns,
            &self.warmup.gpu_ns,
            &self.warmup.host_ns,
        ];
        std::array::from_fn(|place| match all.get(place) {
            Some(stats) => stats.as_ref().map(|stats| &stats.sketch),
            None => Some([&self.busy_permille, &self.idle_permille][place - all.len()]),
        })
    }

    /// Lets `update` change each sketch, given its place, and finds the quantiles again.
    pub(crate) fn update_sketches(&mut self, update: impl Fn(usize, &mut Sketch)) {
        let all = [
            &mut self.gpu_ns,
            &mut self.busy_ns,
            &mut self.host_ns,
            &mut self.wait_ns,
            &mut self.warmup.gpu_ns,
            &mut self.warmup.host_ns,
        ];
        for (place, stats) in all.into_iter().enumerate() {
            if let Some(stats) = stats {
                update(place, &mut stats.sketch);
                stats.update_quantiles();
            }
        }
        update(Self::SKETCHES - 2, &mut self.busy_permille);
        update(Self::SKETCHES - 1, &mut self.idle_permille);
    }

    /// Adds all of `other` but its sketches, for which a long run of merges has a faster way.
    pub(crate) fn add_totals(&mut self, other: &Self) {
        let add = |sum: &mut u64, count: u64| *sum = sum.saturating_add(count);
        add(&mut self.calls, other.calls);
        add(&mut self.warmup_calls, other.warmup_calls);
        add(&mut self.samples, other.samples);
        add(&mut self.event_samples, other.event_samples);
        add(&mut self.record_samples, other.record_samples);
        add(&mut self.replay_samples, other.replay_samples);
        for (&reason, &count) in &other.unmeasured {
            add(self.unmeasured.entry(reason).or_default(), count);
        }
        for (&cause, &count) in &other.lower_bounds {
            add(self.lower_bounds.entry(cause).or_default(), count);
        }
        Stats::add(&mut self.gpu_ns, other.gpu_ns.as_ref());
        Stats::add(&mut self.busy_ns, other.busy_ns.as_ref());
        Stats::add(&mut self.host_ns, other.host_ns.as_ref());
        Stats::add(&mut self.wait_ns, other.wait_ns.as_ref());
        for (&quantity, mean) in &other.means {
            self.means.entry(quantity).or_default().add(mean.sum, mean.count);
        }
        add(&mut self.allocated_bytes, other.allocated_bytes);
        self.kept_bytes_per_call = self.kept_bytes_per_call.max(other.kept_bytes_per_call);
        self.cold_start = self.cold_start.max(other.cold_start);
        self.drift = self.drift.into_iter().chain(other.drift).max_by_key(|drift| drift.size());

        let (warmup, theirs) = (&mut self.warmup, &other.warmup);
        Stats::add(&mut warmup.gpu_ns, theirs.gpu_ns.as_ref());
        Stats::add(&mut warmup.host_ns, theirs.host_ns.as_ref());
        warmup.first_gpu_ns = warmup.first_gpu_ns.max(theirs.first_gpu_ns);
        warmup.first_host_ns = warmup.first_host_ns.max(theirs.first_host_ns);

        Throughput::merge(&mut self.bytes, other.bytes);
        Throughput::merge(&mut self.flops, other.flops);
        for stream in &other.streams {
            if let Err(place) = self.streams.binary_search(stream) {
                self.streams.insert(place, stream.clone());
            }
        }
        self.streams.truncate(StreamUse::MOST_LISTED);
        Kernel::merge(&mut self.kernels, &other.kernels);
        Kernel::merge(&mut self.estimated_kernels, &other.estimated_kernels);
        Kernel::keep_heaviest(&mut self.estimated_kernels);
    }
}
