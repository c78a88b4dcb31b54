//! What the table cannot say. One note covers all the functions that it applies to.

mod causes;
mod devices;
mod kernels;
mod memory;
mod reasons;
mod streams;

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;

use super::figures::{self, Clock};
use super::headline::slowest;
use super::names::Names;
use super::tree::CallTree;
use super::{text, units};
use crate::Report;
use crate::limits::TIMELINE_SPANS;
use crate::report::Function;

/// The functions that one note names.
const MOST_NAMED: usize = 4;
const MOST_NEVER_CALLED: usize = 10;
const LONGEST_NAME: usize = 80;

/// A paragraph below the table.
#[derive(Serialize)]
pub(super) struct Remark {
    pub(super) text: String,
    /// Whether it asks for action, rather than describing the run.
    pub(super) is_warning: bool,
}

pub(super) fn notes(report: &Report, tree: &CallTree<'_>, names: &Names<'_>) -> Vec<Remark> {
    let mut functions: Vec<&Function> = report.functions.iter().collect();
    functions.sort_by_key(|&function| {
        let total = |clock: Clock| clock.total(function).map(|total| total.time);
        (Reverse((total(Clock::Gpu), total(Clock::Host))), &function.name, &function.label)
    });
    let notes = Notes { report, tree, names, functions };

    let facts = [
        slowest(report),
        notes.streams(),
        notes.sources(),
        notes.replays(),
        notes.warmup(),
        notes.never_called(),
        notes.waits(),
        notes.memory(),
    ];
    let causes = report.notes.iter().map(|note| text::plain(&note.text));
    let warnings = [
        notes.all_warmup(),
        notes.cold_starts(),
        notes.drifts(),
        notes.host_bound(),
        notes.stalls(),
        notes.outside(),
        notes.leaks(),
        timeline_cut(report),
    ];
    let remark = |is_warning| move |text| Remark { text, is_warning };
    (facts.into_iter().flatten().chain(notes.heaviest_kernels()).map(remark(false)))
        .chain(notes.unmeasured())
        .chain(notes.lower_bounds().map(remark(true)))
        .chain(devices::throttled(report).map(remark(true)))
        .chain(warnings.into_iter().flatten().chain(causes).map(remark(true)))
        .collect()
}

struct Notes<'a> {
    report: &'a Report,
    tree: &'a CallTree<'a>,
    names: &'a Names<'a>,
    /// Heaviest first.
    functions: Vec<&'a Function>,
}

impl Notes<'_> {
    fn title(&self, function: &Function) -> String {
        text::clip(&self.names.title(function), LONGEST_NAME)
    }

    fn titles(&self, functions: &[&Function]) -> String {
        text::list(functions.iter().map(|function| self.title(function)), MOST_NAMED)
    }

    fn those(&self, applies: impl Fn(&Function) -> bool) -> Vec<&Function> {
        self.functions.iter().copied().filter(|function| applies(function)).collect()
    }

    fn sum(&self, count: impl Fn(&Function) -> u64) -> u64 {
        self.functions.iter().fold(0, |sum, function| count(function).saturating_add(sum))
    }

    fn sources(&self) -> Option<String> {
        let sources = [
            (self.sum(|function| function.event_samples), "events"),
            (self.sum(|function| function.record_samples), "kernel records"),
            (self.sum(|function| function.replay_samples), "graph replays"),
        ];
        let used = sources.into_iter().filter(|&(samples, _)| samples > 0);
        let parts: Vec<_> = used
            .map(|(samples, source)| format!("{} from {source}", units::count(samples)))
            .collect();
        (!parts.is_empty()).then(|| format!("samples: {}", parts.join(", ")))
    }

    fn replays(&self) -> Option<String> {
        let outside_graphs =
            |function: &&Function| function.samples > 0 && function.replay_samples == 0;
        (self.tree.holds_replays.contains(&true) && self.functions.iter().any(outside_graphs)).then(|| {
            format!(
                "graphs: a replay is listed where it was captured, and is also part of any timed function that \
                 launches it, so shares are of {} and may add up to more than 100%",
                units::time(self.tree.whole)
            )
        })
    }

    /// Names the functions whose warm-up is their own, and not that of a caller.
    fn warmup(&self) -> Option<String> {
        let nodes = self.tree.nodes;
        let in_warm_caller =
            |parent: usize| nodes.get(parent).is_some_and(|node| node.function.warmup_calls > 0);
        let outermost: HashSet<_> = (nodes.iter().filter(|node| {
            node.function.warmup_calls > 0 && !node.parent.is_some_and(in_warm_caller)
        }))
        .map(|node| (&node.function.name, &node.function.label))
        .collect();
        let warmed = self.those(|function| {
            function.warmup_calls > 0
                && !figures::is_all_warmup(function)
                && outermost.contains(&(&function.name, &function.label))
        });
        let described = warmed.iter().map(|function| {
            let first = match (function.warmup.first_gpu_ns, function.warmup.first_host_ns) {
                (Some(gpu), _) => format!(", the first took {}", units::time(gpu)),
                (None, Some(host)) => format!(", the first took {} on the host", units::time(host)),
                (None, None) => String::new(),
            };
            format!(
                "{} ({}{first})",
                self.title(function),
                units::counted(function.warmup_calls, "call")
            )
        });
        (!warmed.is_empty())
            .then(|| format!("warm-up left out: {}", text::list(described, MOST_NAMED)))
    }

    fn all_warmup(&self) -> Option<String> {
        let cold = self.those(figures::is_all_warmup);
        (!cold.is_empty()).then(|| {
            format!(
                "warm-up only: {}. These are cold figures; make more calls or lower `warmup`.",
                self.titles(&cold)
            )
        })
    }

    fn never_called(&self) -> Option<String> {
        let names = self
            .report
            .never_called
            .iter()
            .map(|name| text::clip(&self.names.short(name), LONGEST_NAME));
        (names.len() > 0).then(|| format!("never called: {}", text::list(names, MOST_NEVER_CALLED)))
    }
}

/// Says so if the timeline is not the whole run.
pub(super) fn timeline_cut(report: &Report) -> Option<String> {
    let left_out =
        report.timeline.as_ref().map(|timeline| timeline.left_out).filter(|&spans| spans > 0)?;
    Some(format!(
        "timeline cut: it holds {} spans, and {} more are in the figures only. Call gpu_timed::reset() \
         before the part of interest, or set GPU_TIMED_FILTER.",
        units::count(TIMELINE_SPANS as u64),
        units::count(left_out),
    ))
}
