//! The figures of one function.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Nanos, Reason, Shortfall, Sketch, Stats};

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

impl Function {
    /// How many sketches it can have.
    pub(crate) const SKETCHES: usize = 7;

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
        let all =
            [&self.gpu_ns, &self.busy_ns, &self.host_ns, &self.warmup.gpu_ns, &self.warmup.host_ns];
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
        for kernel in &other.kernels {
            match self.kernels.iter_mut().find(|known| known.name == kernel.name) {
                Some(known) => {
                    add(&mut known.calls, kernel.calls);
                    known.total_ns += kernel.total_ns;
                }
                None => self.kernels.push(kernel.clone()),
            }
        }
    }
}
