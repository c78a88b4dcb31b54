//! Reports for tests, built from lists of times.

use super::{
    Device, Function, Nanos, Node, Process, Reason, Report, SketchBuilder, Stats, StatsBuilder,
    StreamUse,
};

pub(crate) const US: u64 = 1_000;
pub(crate) const MS: u64 = 1_000_000;

pub(crate) fn stats(times: &[u64]) -> Option<Stats> {
    let mut builder = StatsBuilder::default();
    for &time in times {
        builder.add(Nanos(time), false);
    }
    builder.build()
}

pub(crate) fn stream(id: u32) -> StreamUse {
    StreamUse { device: 0, name: format!("stream {id}") }
}

/// A function timed by events on stream 14, whose calls each took 7 µs on the host.
pub(crate) fn on_gpu(name: &str, times: &[u64]) -> Function {
    let calls = times.len() as u64;
    Function {
        name: name.to_owned(),
        calls,
        samples: calls,
        event_samples: calls,
        gpu_ns: stats(times),
        host_ns: stats(&vec![7 * US; times.len()]),
        streams: if times.is_empty() { Vec::new() } else { vec![stream(14)] },
        ..Function::default()
    }
}

/// A function with no GPU time, for `reason`.
pub(crate) fn on_host(name: &str, times: &[u64], reason: Reason) -> Function {
    Function { host_ns: stats(times), ..on_gpu(name, &[]) }.missing(reason, times.len() as u64)
}

impl Function {
    pub(crate) fn missing(mut self, reason: Reason, calls: u64) -> Self {
        self.calls += calls;
        self.unmeasured.insert(reason, calls);
        self
    }

    pub(crate) fn warmed_by(mut self, times: &[u64]) -> Self {
        self.calls += times.len() as u64;
        self.warmup_calls = times.len() as u64;
        self.warmup.gpu_ns = stats(times);
        self.warmup.host_ns = stats(&vec![9 * US; times.len()]);
        self.warmup.first_gpu_ns = Some(Nanos(times[0]));
        self
    }

    /// As if it had the GPU to itself and never waited.
    pub(crate) fn busy_for(mut self, permille: &[u64]) -> Self {
        let (mut busy, mut idle) = (SketchBuilder::default(), SketchBuilder::default());
        for &value in permille {
            busy.add(value);
            idle.add(1000 - value);
        }
        (self.busy_permille, self.idle_permille) = (busy.build(), idle.build());
        self
    }

    /// As version 0.1 reports a function that was captured once and then replayed.
    pub(crate) fn replayed(mut self) -> Self {
        self.replay_samples = std::mem::take(&mut self.event_samples);
        self.host_ns = stats(&[7 * US]);
        self.streams = vec![StreamUse { device: 0, name: "graph replays".to_owned() }];
        self.missing(Reason::Captured, 1)
    }
}

/// A report of one process, from each node's parent and figures.
pub(crate) fn report(nodes: impl IntoIterator<Item = (Option<usize>, Function)>) -> Report {
    let mut report = Report::default();
    for (parent, function) in nodes {
        match report.functions.iter_mut().find(|known| known.key() == function.key()) {
            Some(known) => known.merge(&function),
            None => report.functions.push(function.clone()),
        }
        report.tree.push(Node { parent, function, ..Node::default() });
    }
    let devices = (report.functions.iter().any(|function| function.samples > 0)).then(|| Device {
        ordinal: 0,
        name: "Test GPU".to_owned(),
        ..Device::default()
    });
    report.processes.push(Process {
        host: "node".to_owned(),
        pid: 100,
        wall_ns: Nanos(2310 * MS),
        devices: devices.into_iter().collect(),
        ..Process::default()
    });
    report
}

/// A report of one function with these GPU times.
pub(crate) fn single(times: &[u64]) -> Report {
    report([(None, on_gpu("app::step", times))])
}

/// Times spread evenly over the powers of two up to `bits`.
pub(crate) fn wide_times(random: &mut fastrand::Rng, bits: u32) -> Vec<u64> {
    let count = random.usize(1..200);
    let time = |_| {
        let largest = u64::MAX >> (64 - random.u32(1..=bits));
        random.u64(..=largest)
    };
    (0..count).map(time).collect()
}
