//! Checks on the rows of a report.

use std::collections::BTreeMap;

use gpu_timed::report::{Reason, Stats};

use super::{Run, Target};
use crate::host::US;

/// How far a reading may be from the truth, beyond 1%.
#[derive(Clone, Copy)]
pub enum Slack {
    /// The GPU never waited for the host.
    QueueFull,
    /// The GPU was idle, so the span includes the host's time to launch.
    QueueEmpty,
    /// The span also includes the time that threads take to wake, from a sleep or a wait.
    Threads,
    Nanos(u64),
}

impl Run {
    /// The row has so many samples, and no other calls past warm-up than these.
    pub fn counts(&self, name: &str, samples: u64, unmeasured: &[(Reason, u64)]) {
        let row = self.row(name);
        let expected: BTreeMap<_, _> = unmeasured.iter().copied().collect();
        self.equal(
            &format!("{name}: samples and unmeasured"),
            (row.samples, row.unmeasured),
            (samples, expected),
        );
    }

    /// The row has so many calls, of which at most `most_lost` are unmeasured, all for `reasons`.
    pub fn loses_at_most(&self, name: &str, calls: u64, most_lost: u64, reasons: &[Reason]) {
        assert!(most_lost < calls, "a check that allows losing every call cannot fail");
        let row = self.row(name);
        let lost: u64 = row.unmeasured.values().sum();
        let are_expected = row.unmeasured.keys().all(|reason| reasons.contains(reason));
        self.equal(&format!("{name}: calls"), row.calls, calls);
        self.show(format!("{name} lost {lost}"));
        self.expect(
            lost <= most_lost && are_expected,
            &format!("{name} to lose at most {most_lost} calls, as {reasons:?}"),
        );
    }

    /// The row has host times, and for `reason` no GPU figure.
    pub fn has_host_time_only(&self, name: &str, calls: u64, reason: Reason) {
        self.counts(name, 0, &[(reason, calls)]);
        let row = self.row(name);
        self.expect(
            row.gpu_ns.is_none() && row.busy_ns.is_none() && row.host_ns.is_some(),
            &format!("host time and no GPU figure for {name}"),
        );
    }

    /// The row's GPU times are `truth`.
    pub fn reads(&self, name: &str, truth: u64, slack: Slack) {
        self.times(name, self.row(name).gpu_ns, truth, slack);
    }

    /// All the row's calls past warm-up were measured, and read `truth`.
    pub fn measures(&self, name: &str, samples: u64, truth: u64, slack: Slack) {
        self.counts(name, samples, &[]);
        self.reads(name, truth, slack);
    }

    /// No time is short of `truth`. On a GPU the median is not above it, and in the simulator,
    /// which has no noise, no time is.
    pub fn times(&self, what: &str, stats: Option<Stats>, truth: u64, slack: Slack) {
        let Some(stats) = stats else {
            return self.fail(format!("{what}: no times"));
        };
        let slack = truth / 100
            + match (slack, self.target) {
                (Slack::Nanos(nanos), _) => nanos,
                (Slack::QueueEmpty, Target::Gpu) => 150 * US,
                (Slack::Threads, Target::Gpu) => 500 * US,
                (Slack::QueueEmpty | Slack::QueueFull | Slack::Threads, _) => 5 * US,
            };
        let high = match self.target {
            Target::Simulator => stats.max,
            Target::Gpu => stats.p50,
        };
        let is_short = stats.min.0 + US + truth / 100 < truth;
        let is_long = self.is_undisturbed && high.0 > truth + slack;
        let [min, p50, max] = [stats.min, stats.p50, stats.max].map(|time| time.0 as f64 / 1e3);
        if self.is_undisturbed {
            self.show(format!("{what} {p50:.1} µs"));
        }
        if is_short || is_long {
            self.fail(format!(
                "{what}: min {min}, p50 {p50}, max {max} µs, expected {} + {} µs",
                truth as f64 / 1e3,
                slack as f64 / 1e3,
            ));
        }
    }

    /// Kernels ran for at least nine tenths of the row's typical call.
    pub fn is_busy(&self, name: &str) {
        let permille = self.row(name).busy_permille.quantile(0.5);
        self.expect(permille >= Some(900), &format!("{name} to be busy, not {permille:?} in 1000"));
    }

    /// The row lists so many launches of its own, with `GPU_TIMED_KERNELS=1`.
    pub fn launched(&self, name: &str, kernels: u64) {
        let listed = self.row(name).kernels.iter().map(|kernel| kernel.calls).sum();
        self.equal(&format!("{name}: kernels"), listed, kernels);
    }

    /// The call tree has these paths, which are sorted, and no others.
    pub fn has_paths(&self, paths: &[&str]) {
        self.equal("paths", self.paths(), paths.iter().map(ToString::to_string).collect());
    }

    /// No GPU time of the row reaches `limit`.
    pub fn stays_under(&self, name: &str, limit: u64) {
        let longest = self.row(name).gpu_ns.map_or(0, |gpu| gpu.max.0);
        self.expect(
            !self.is_undisturbed || longest < limit,
            &format!("{name} under {limit} ns, but it took {longest}"),
        );
    }
}
