//! The running figures of one node.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ownership::Suspicion;
use crate::clock::Tick;
use crate::cuda::StreamLabel;
use crate::log::Amounts;
use crate::report::{
    Function, Kernel, Nanos, Reason, Shortfall, SketchBuilder, StatsBuilder, StreamUse, Throughput,
    Warmup,
};
use crate::tree::{Node, Phase};

/// A row tells so many suspicions apart. Calls under any further one count as lower bounds for good.
const MOST_SUSPICIONS: usize = 32;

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
    kernels: FxHashMap<Arc<str>, (u64, Nanos)>,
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
            self.busy_permille.add(permille(busy, gpu));
            self.idle_permille.add(permille(idle.0, idle.1));
        }
    }

    pub(super) fn add_kernel(&mut self, name: Arc<str>, time: Nanos) {
        let (calls, total) = self.kernels.entry(name).or_default();
        *calls += 1;
        *total += time;
    }

    /// The figures, with no name yet and kernel names still mangled.
    pub(super) fn figures(&self) -> Function {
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
        let kernels = self.kernels.iter().map(|(name, &(calls, total_ns))| Kernel {
            name: name.to_string(),
            calls,
            total_ns,
        });
        Function {
            calls: self.calls,
            warmup_calls: self.warmup_calls,
            samples,
            unmeasured: self.unmeasured.iter().copied().collect(),
            lower_bounds,
            gpu_ns,
            busy_ns: self.busy.build(),
            host_ns: self.host.build_passing_over(passed_over),
            event_samples,
            record_samples,
            replay_samples,
            busy_permille: self.busy_permille.build(),
            idle_permille: self.idle_permille.build(),
            warmup: Warmup {
                gpu_ns: self.warmup_gpu.build(),
                host_ns: self.warmup_host.build(),
                first_gpu_ns: self.first_gpu,
                first_host_ns: self.first_host,
            },
            bytes: self.bytes,
            flops: self.flops,
            streams,
            kernels: kernels.collect(),
            ..Function::default()
        }
    }
}
