//! The running figures of one node.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Phase, Ticket};
use crate::cuda::StreamLabel;
use crate::report::{
    Function, Kernel, Nanos, Reason, SketchBuilder, StatsBuilder, StreamUse, Throughput, Warmup,
};

/// The `bytes` and `flops` of a call.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Work {
    pub(crate) bytes: Option<f64>,
    pub(crate) flops: Option<f64>,
}

/// A call's GPU time.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) gpu: Nanos,
    pub(crate) source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Events,
    Records,
    Replay,
}

/// A call is counted when it ends and settled when its GPU time is known.
/// In between it is unfinished.
#[derive(Default)]
pub(crate) struct Tally {
    calls: u64,
    warmup_calls: u64,
    /// Indexed by [`Source`].
    samples: [u64; 3],
    unmeasured: Vec<(Reason, u64)>,
    gpu: StatsBuilder,
    busy: StatsBuilder,
    host: StatsBuilder,
    /// By [`Source`], because only events see the idle time before and after a call's work.
    busy_permille: [SketchBuilder; 3],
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
    /// Counts a call that has ended. A graph replay has no host time.
    #[inline]
    pub(crate) fn count(&mut self, ticket: Ticket, host: Option<Nanos>) {
        self.calls += 1;
        let mut stats = &mut self.host;
        if let Phase::Warmup { first, .. } = ticket.phase {
            self.warmup_calls += 1;
            self.first_host = self.first_host.or(host.filter(|_| first));
            stats = &mut self.warmup_host;
        }
        if let Some(host) = host {
            stats.add(host, ticket.recursive);
        }
    }

    /// Counts and settles calls that were not timed at all.
    pub(crate) fn count_untimed(&mut self, reason: Reason, calls: u64) {
        self.calls += calls;
        self.add_unmeasured(reason, calls);
    }

    #[inline]
    pub(crate) fn settle_unmeasured(&mut self, ticket: Ticket, reason: Reason) {
        if !ticket.phase.is_warmup() {
            self.add_unmeasured(reason, 1);
        }
    }

    #[inline]
    fn add_unmeasured(&mut self, reason: Reason, calls: u64) {
        match self.unmeasured.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += calls,
            None => self.unmeasured.push((reason, calls)),
        }
    }

    pub(crate) fn settle(&mut self, ticket: Ticket, outcome: Result<Sample, Reason>, work: Work) {
        let Sample { gpu, source } = match outcome {
            Ok(sample) => sample,
            Err(reason) => return self.settle_unmeasured(ticket, reason),
        };
        if let Phase::Warmup { first, inherited, .. } = ticket.phase {
            self.warmup_gpu.add(gpu, ticket.recursive);
            self.first_gpu = self.first_gpu.or(first.then_some(gpu));
            if !inherited {
                self.warmup_in_parent += gpu;
            }
            return;
        }
        self.samples[source as usize] += 1;
        self.gpu.add(gpu, ticket.recursive);
        for (sum, amount) in [(&mut self.bytes, work.bytes), (&mut self.flops, work.flops)] {
            let amount = amount.filter(|amount| (0.0..1e30).contains(amount));
            Throughput::merge(sum, amount.map(|amount| Throughput { amount, gpu_ns: gpu }));
        }
    }

    pub(crate) fn add_stream(&mut self, stream: StreamLabel) {
        if self.streams.len() < StreamUse::MOST_LISTED && !self.streams.contains(&stream) {
            self.streams.push(stream);
        }
    }

    pub(crate) fn add_busy(&mut self, ticket: Ticket, busy: Nanos, span: Sample) {
        self.busy.add(busy, ticket.recursive);
        let share = busy.0 as f64 / span.gpu.0.max(1) as f64;
        self.busy_permille[span.source as usize].add((share.min(1.0) * 1000.0).round() as u64);
    }

    pub(crate) fn add_kernel(&mut self, name: Arc<str>, time: Nanos) {
        let (calls, total) = self.kernels.entry(name).or_default();
        *calls += 1;
        *total += time;
    }

    /// The figures, with no name yet and kernel names still mangled.
    pub(super) fn figures(&self) -> Function {
        let [event_samples, record_samples, replay_samples] = self.samples;
        let samples = self.samples.iter().sum();
        let failed: u64 = self.unmeasured.iter().map(|(_, calls)| calls).sum();
        let unfinished = self.calls.saturating_sub(self.warmup_calls + samples + failed);
        let mut unmeasured: BTreeMap<_, _> = self.unmeasured.iter().copied().collect();
        *unmeasured.entry(Reason::Unfinished).or_default() += unfinished;
        unmeasured.retain(|_, calls| *calls > 0);
        let mut streams: Vec<StreamUse> = self.streams.iter().map(|&label| label.into()).collect();
        streams.sort();
        let usual_source =
            if record_samples > event_samples { Source::Records } else { Source::Events };
        let kernels = self.kernels.iter().map(|(name, &(calls, total_ns))| Kernel {
            name: name.to_string(),
            calls,
            total_ns,
        });
        Function {
            calls: self.calls,
            warmup_calls: self.warmup_calls,
            samples,
            unmeasured,
            gpu_ns: self.gpu.build(),
            busy_ns: self.busy.build(),
            host_ns: self.host.build(),
            event_samples,
            record_samples,
            replay_samples,
            busy_permille: self.busy_permille[usual_source as usize].build(),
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
