//! The running figures of one node.

use std::collections::BTreeMap;

use super::kernels::{Kernels, Stretch};
use super::memory::Allocations;
use super::ownership::Suspicion;
use super::trend::Trend;
use crate::clock::Tick;
use crate::cuda::StreamLabel;
use crate::log::Amounts;
use crate::report::{
    Function, Kernel, Mean, Nanos, Quantity, Reason, Shortfall, Sketch, SketchBuilder,
    StatsBuilder, StreamUse, Throughput, Warmup,
};
use crate::tree::{Node, Phase};

/// A row tells so many suspicions apart. Calls under any further one count as lower bounds for good.
const MOST_SUSPICIONS: usize = 32;
/// One span is unlike another if it is so many times as long, and this much more.
const UNLIKE: (u64, Nanos) = (3, Nanos(10_000));

/// Where and how a call is filed.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) node: &'static Node,
    pub(super) phase: Phase,
    /// Its direct caller is the same node, whose time already includes it.
    pub(super) recursive: bool,
    pub(super) began: Tick,
    /// How many calls it stands for.
    pub(super) weight: u32,
    /// Set once it has launched anything itself.
    pub(super) stretch: Option<Stretch>,
}

/// What the log says of a call, and of those inside it.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) launches: u64,
    pub(super) syncs: u64,
    pub(super) wait: Nanos,
}

/// What its records say.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) kernels: Mean,
    pub(super) copied_bytes: u64,
}

impl Work {
    pub(super) fn add(&mut self, other: Self) {
        self.kernels.add(other.kernels.sum, other.kernels.count);
        self.copied_bytes += other.copied_bytes;
    }
}

/// A call's GPU time.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) gpu: Nanos,
    pub(super) source: Source,
    /// How much longer it may have been.
    pub(super) doubt: Nanos,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Events,
    Records,
    Replay,
}

/// A call is counted when it ends, and settled when its GPU time is known.
#[derive(Default)]
pub(super) struct Tally {
    calls: u64,
    warmup_calls: u64,
    /// Indexed by [`Source`].
    samples: [u64; 3],
    unmeasured: Vec<(Reason, u64)>,
    gpu: StatsBuilder,
    busy: StatsBuilder,
    host: StatsBuilder,
    busy_permille: SketchBuilder,
    idle_permille: SketchBuilder,
    traced_spans: SketchBuilder,
    /// How many samples were in doubt, and by how much in all.
    doubts: (u64, Nanos),
    /// With how many calls each is about.
    suspicions: Vec<(Suspicion, u64)>,
    warmup_gpu: StatsBuilder,
    warmup_host: StatsBuilder,
    first_gpu: Option<Nanos>,
    first_host: Option<Nanos>,
    pub(super) warmup_in_parent: Nanos,
    bytes: Option<Throughput>,
    flops: Option<Throughput>,
    streams: Vec<StreamLabel>,
    /// Past warm-up, and in it.
    pub(super) kernels: [Kernels; 2],
    /// Of the calls that waited, and how many calls were watched and how many those stand for.
    wait: StatsBuilder,
    watched: (u64, u64),
    /// Indexed by [`Quantity`].
    means: [Mean; Quantity::ALL.len()],
    /// Whether its function's very first call is among its calls.
    has_first_call: bool,
    trend: Trend,
    pub(super) memory: Allocations,
    /// When the first and the last of its measured calls began.
    pub(super) active: Option<(Tick, Tick)>,
}

impl Tally {
    #[cold]
    pub(super) fn boxed() -> Box<Self> {
        Box::default()
    }

    /// Counts a call that has ended. A graph replay has no host time.
    #[inline]
    pub(super) fn count(&mut self, ticket: Ticket, host: Option<Nanos>) {
        self.calls += 1;
        self.active.get_or_insert((ticket.began, ticket.began)).1 = ticket.began;
        self.has_first_call |= ticket.phase.is_first;
        let mut stats = &mut self.host;
        if ticket.phase.is_warmup() {
            self.warmup_calls += 1;
            self.first_host = self.first_host.or(host.filter(|_| ticket.phase.is_first));
            stats = &mut self.warmup_host;
        }
        if let Some(host) = host {
            stats.add_weighted(host, ticket.recursive, ticket.weight);
        }
    }

    /// Counts and settles calls that were not timed at all.
    #[inline]
    pub(super) fn count_untimed(&mut self, reason: Reason, calls: u64) {
        if calls > 0 {
            self.calls += calls;
            self.add_unmeasured(reason, calls);
        }
    }

    #[inline]
    pub(super) fn settle_unmeasured(&mut self, ticket: Ticket, reason: Reason) {
        if !ticket.phase.is_warmup() {
            self.add_unmeasured(reason, 1);
            if reason == Reason::NoGpuWork {
                self.gpu.add_nothing(ticket.weight);
            }
        }
    }

    #[inline]
    fn add_unmeasured(&mut self, reason: Reason, calls: u64) {
        match self.unmeasured.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += calls,
            None => self.unmeasured.push((reason, calls)),
        }
    }

    pub(super) fn settle(
        &mut self,
        ticket: Ticket,
        outcome: Result<Sample, Reason>,
        work: Amounts,
    ) {
        let Sample { gpu, source, doubt } = match outcome {
            Ok(sample) => sample,
            Err(reason) => return self.settle_unmeasured(ticket, reason),
        };
        if let Some(stretch) = ticket.stretch {
            self.kernels_of(ticket).add_span(stretch, gpu, ticket.weight);
        }
        if ticket.phase.is_warmup() {
            self.warmup_gpu.add(gpu, ticket.recursive);
            self.first_gpu = self.first_gpu.or(ticket.phase.is_first.then_some(gpu));
            if !ticket.phase.inherited {
                self.warmup_in_parent += gpu;
            }
            return;
        }
        self.samples[source as usize] += 1;
        self.gpu.add_weighted(gpu, ticket.recursive, ticket.weight);
        self.trend.add(ticket.began, gpu, ticket.weight);
        self.doubts = (self.doubts.0 + u64::from(doubt.0 > 0), self.doubts.1 + doubt);
        for (sum, amount) in [(&mut self.bytes, work.bytes), (&mut self.flops, work.flops)] {
            let amount = Some(amount).filter(|amount| (0.0..1e30).contains(amount));
            Throughput::merge(sum, amount.map(|amount| Throughput { amount, gpu_ns: gpu }));
        }
    }

    pub(super) fn add_stream(&mut self, stream: StreamLabel) {
        if self.streams.len() < StreamUse::MOST_LISTED && !self.streams.contains(&stream) {
            self.streams.push(stream);
        }
    }

    /// Notes a call that other threads may have worked for.
    pub(super) fn suspect(&mut self, ticket: Ticket, suspicions: impl Iterator<Item = Suspicion>) {
        for mut suspicion in suspicions.filter(|it| it.stands() && !ticket.phase.is_warmup()) {
            if self.suspicions.len() >= MOST_SUSPICIONS {
                self.suspicions.retain(|(known, _)| known.stands());
            }
            if self.suspicions.len() >= MOST_SUSPICIONS {
                suspicion = Suspicion::default();
            }
            match self.suspicions.iter_mut().find(|(known, _)| *known == suspicion) {
                Some((_, calls)) => *calls += 1,
                None => self.suspicions.push((suspicion, 1)),
            }
        }
    }

    /// `idle` is the time for which the GPU waited for the call's host code, and the time that is of.
    pub(super) fn add_busy(
        &mut self,
        ticket: Ticket,
        busy: Nanos,
        gpu: Nanos,
        idle: (Nanos, Nanos),
    ) {
        let permille = |part: Nanos, whole: Nanos| {
            ((part.0 as f64 / whole.0.max(1) as f64).min(1.0) * 1000.0).round() as u64
        };
        if busy.0 > 0 && !ticket.phase.is_warmup() {
            self.busy.add(busy, ticket.recursive);
            self.traced_spans.add(gpu.0);
            self.busy_permille.add(permille(busy, gpu));
            self.idle_permille.add(permille(idle.0, idle.1));
        }
    }

    #[inline]
    pub(super) fn kernels_of(&mut self, ticket: Ticket) -> &mut Kernels {
        &mut self.kernels[usize::from(ticket.phase.is_warmup())]
    }

    #[inline]
    pub(super) fn mean(&mut self, quantity: Quantity) -> &mut Mean {
        &mut self.means[quantity as usize]
    }

    #[inline]
    pub(super) fn add_usage(&mut self, ticket: Ticket, usage: Usage) {
        if !ticket.phase.is_warmup() {
            let weight = u64::from(ticket.weight);
            self.watched = (self.watched.0 + 1, self.watched.1 + weight);
            self.mean(Quantity::LaunchesPerCall).add(weight * usage.launches, weight);
            self.mean(Quantity::SyncsPerCall).add(weight * usage.syncs, weight);
            if usage.syncs > 0 {
                self.wait.add_weighted(usage.wait, ticket.recursive, ticket.weight);
            }
        }
    }

    pub(super) fn note_pools_unseen(&mut self) {
        self.memory.calls_seen = Some(self.calls);
    }

    pub(super) fn note_budget_exceeded(&mut self) {
        for kernels in &mut self.kernels {
            kernels.calls_within_budget.get_or_insert(kernels.calls);
        }
    }

    pub(super) fn add_work(&mut self, ticket: Ticket, work: Work) {
        if !ticket.phase.is_warmup() {
            self.mean(Quantity::NsPerKernel).add(work.kernels.sum, work.kernels.count);
            self.mean(Quantity::CopiedBytesPerCall).add(work.copied_bytes, 1);
        }
    }

    /// The figures, with no name yet and kernel names still mangled. `calling_for` is the time up
    /// to the start of the process's last timed call.
    pub(super) fn figures(&self, calling_for: Nanos, lists_kernels: bool) -> Function {
        let [event_samples, record_samples, replay_samples] = self.samples;
        let samples = self.samples.iter().sum();
        let passed_over = self.unmeasured.iter().find(|(reason, _)| *reason == Reason::SampledOut);
        let passed_over = passed_over.map_or(0, |&(_, calls)| calls);
        let gpu_ns = self.gpu.build_passing_over(passed_over);
        let suspected =
            self.suspicions.iter().filter(|(it, _)| it.stands()).map(|(_, calls)| calls);
        // Doubt that could not move the total by a hundredth is not worth a mark.
        let is_in_doubt = gpu_ns.as_ref().is_some_and(|gpu| self.doubts.1.0 > gpu.total.0 / 100);
        let mut lower_bounds = BTreeMap::from([
            (Shortfall::OtherThreads, suspected.sum::<u64>().min(self.calls - self.warmup_calls)),
            (Shortfall::UntracedWork, if is_in_doubt { self.doubts.0 } else { 0 }),
        ]);
        lower_bounds.retain(|_, calls| *calls > 0);
        let mut streams: Vec<StreamUse> = self.streams.iter().map(|&label| label.into()).collect();
        streams.sort();
        let [steady, _] = &self.kernels;
        let (mut kernels, mut estimated_kernels) = (Vec::new(), Vec::new());
        if lists_kernels {
            kernels = steady.measured();
        } else if !steady.is_cut {
            estimated_kernels = steady.estimate(steady.calls);
            Kernel::keep_heaviest(&mut estimated_kernels);
            // Weights add up to the number of calls only on average.
            if let Some(gpu) = gpu_ns.as_ref().filter(|_| passed_over > 0) {
                let scale = gpu.estimated_total().0 as f64 / self.gpu.weighted_total().max(1.0);
                for kernel in &mut estimated_kernels {
                    kernel.scale(scale);
                }
            }
        }
        // What is allocated while a program sets up is meant to be kept.
        let runs_on =
            self.active.is_some_and(|(first, last)| last.since(first).0 > calling_for.0 / 3);
        // Under sampling only the first calls are traced, and later ones may be nothing like them.
        let traced = self.traced_spans.build().quantile(0.5).filter(|_| passed_over > 0);
        let is_outdated = traced.zip(gpu_ns.as_ref()).is_some_and(|(traced, gpu)| {
            traced.max(gpu.p50.0) > UNLIKE.0 * traced.min(gpu.p50.0) + UNLIKE.1.0
        });
        let typical =
            |sketch: &SketchBuilder| if is_outdated { Sketch::default() } else { sketch.build() };
        let can_warm = gpu_ns.as_ref().filter(|_| self.has_first_call);
        Function {
            calls: self.calls,
            warmup_calls: self.warmup_calls,
            samples,
            unmeasured: self.unmeasured.iter().copied().collect(),
            lower_bounds,
            cold_start: can_warm.and_then(|gpu| self.trend.cold_start(gpu, self.warmup_calls)),
            allocated_bytes: self.memory.bytes(self.calls),
            kept_bytes_per_call: if runs_on { self.memory.kept_per_call(self.calls) } else { 0 },
            drift: self.trend.drift(samples),
            gpu_ns,
            wait_ns: self.wait.padded_to(self.watched).build_passing_over(passed_over),
            means: Quantity::ALL
                .into_iter()
                .zip(self.means)
                .filter(|(_, mean)| mean.count > 0)
                .collect(),
            busy_ns: self.busy.build(),
            host_ns: self.host.build_passing_over(passed_over),
            event_samples,
            record_samples,
            replay_samples,
            busy_permille: typical(&self.busy_permille),
            idle_permille: typical(&self.idle_permille),
            warmup: Warmup {
                gpu_ns: self.warmup_gpu.build(),
                host_ns: self.warmup_host.build(),
                first_gpu_ns: self.first_gpu,
                first_host_ns: self.first_host,
            },
            bytes: self.bytes,
            flops: self.flops,
            streams,
            kernels,
            estimated_kernels,
            ..Function::default()
        }
    }
}
