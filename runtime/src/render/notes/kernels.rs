//! Which kernels the GPU's time went to, inside and outside the timed calls.

use std::cmp::Reverse;

use super::{Clock, Notes, figures, text, units};
use crate::render::kernel_names::shorten;
use crate::report::{Kernel, Nanos, Outside};

const MOST_KERNELS: usize = 5;
/// A share of all kernel time, and a time.
const LEAST_KERNEL: (f64, Nanos) = (0.05, Nanos(1_000_000));
const LEAST_OUTSIDE: (f64, Nanos) = (0.1, Nanos(1_000_000));
const NAME_COLUMNS: usize = 48;
const LAUNCHER_COLUMNS: usize = 28;

impl Notes<'_> {
    /// One line for each.
    pub(super) fn heaviest_kernels(&self) -> Vec<String> {
        let mut all: Vec<(Kernel, String)> = Vec::new();
        for function in &self.functions {
            let kernels = figures::known_kernels(function).0.into_iter();
            all.extend(kernels.map(|kernel| (kernel, format!("in {}", self.title(function)))));
        }
        let timed: Nanos = all.iter().map(|(kernel, _)| kernel.total_ns).sum();
        let mut whole = self.busy_time();
        // With much of the work untraced, the heaviest may be missing.
        if timed.0 < whole.0 / 2 {
            return Vec::new();
        }
        whole = whole.max(timed);
        if let Some(outside) = self.report.outside.as_ref().filter(|it| it.until_ns.is_none()) {
            all.extend(
                outside
                    .kernels
                    .iter()
                    .map(|kernel| (kernel.clone(), "in no timed call".to_owned())),
            );
            whole += outside.total_ns;
        }
        let share = |kernel: &Kernel| kernel.total_ns.0 as f64 / whole.0.max(1) as f64;
        all.retain(|(kernel, _)| {
            share(kernel) >= LEAST_KERNEL.0 && kernel.total_ns >= LEAST_KERNEL.1
        });
        all.sort_by_key(|(kernel, _)| Reverse(kernel.total_ns));
        all.truncate(MOST_KERNELS);
        let names =
            shorten(&all.iter().map(|(kernel, _)| &*kernel.name).collect::<Vec<_>>(), NAME_COLUMNS);
        let lines = all.iter().zip(names).map(|((kernel, launcher), name)| {
            let (share, time) = (units::percent(share(kernel)), units::time(kernel.total_ns));
            format!("kernel: ~{share}, {time}: {name} {}", text::clip(launcher, LAUNCHER_COLUMNS))
        });
        lines.collect()
    }

    /// About how long the outermost calls' kernels ran.
    fn busy_time(&self) -> Nanos {
        let roots = self.tree.roots.iter().map(|&root| &self.tree.nodes[root].function);
        let times = roots.filter_map(|root| {
            Some(Nanos(
                (Clock::Gpu.total(root)?.time.0 as f64 * figures::busy(root).unwrap_or(1.0)) as u64,
            ))
        });
        times.sum()
    }

    pub(super) fn outside(&self) -> Option<String> {
        let Outside { share, total_ns, until_ns, threads, kernels, .. } =
            self.report.outside.as_ref()?;
        if *share < LEAST_OUTSIDE.0 || *total_ns < LEAST_OUTSIDE.1 {
            return None;
        }
        let heavy = kernels.iter().filter(|kernel| kernel.total_ns.0 >= total_ns.0 / 10).take(2);
        let names = shorten(&heavy.map(|kernel| &*kernel.name).collect::<Vec<_>>(), NAME_COLUMNS);
        let what = (!names.is_empty()).then(|| format!(", most of all {}", text::list(names, 2)));
        let threads =
            text::list(threads.iter().map(|name| format!("\"{}\"", text::plain(name))), 2);
        let when = until_ns.map(|until| format!(" in the first {}", units::time(until)));
        Some(format!(
            "not covered: ~{} of the GPU's work{} is in no timed call{}. It comes from thread {threads}; time the function that launches it.",
            units::percent(*share),
            when.unwrap_or_default(),
            what.unwrap_or_default(),
        ))
    }
}
