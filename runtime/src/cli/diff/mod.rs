//! Compares two reports, function by function.

mod print;
mod verdict;

use self::verdict::{Verdict, judge};
use crate::Report;
use crate::render::figures::Clock;
use crate::render::names::Names;
use crate::render::{headline, text};
use crate::report::{Function, Nanos, Quantity};

pub(super) struct Comparison {
    /// The clock that `--fail-above` goes by.
    clock: Clock,
    fail_above: Option<f64>,
    /// The worst first.
    changes: Vec<Change>,
    added: Vec<String>,
    removed: Vec<String>,
    warning: Option<String>,
}

/// A function that both reports have.
pub(super) struct Change {
    title: String,
    clock: Clock,
    /// The old and the new median.
    medians: [Option<Nanos>; 2],
    verdict: Verdict,
    /// The counts that differ by a tenth or more, old and new.
    counts: Vec<(Quantity, [f64; 2])>,
}

impl Change {
    fn new(old: &Function, new: &Function, title: String) -> Self {
        let clock =
            if old.gpu_ns.is_some() || new.gpu_ns.is_some() { Clock::Gpu } else { Clock::Host };
        let medians = [old, new].map(|function| clock.stats(function).map(|stats| stats.p50));
        let counts = [Quantity::LaunchesPerCall, Quantity::SyncsPerCall].map(|quantity| {
            let (old, new) = (old.mean(quantity)?, new.mean(quantity)?);
            ((new - old).abs() >= 0.1 * old.max(1.0)).then_some((quantity, [old, new]))
        });
        let counts = counts.into_iter().flatten().collect();
        Self { title, clock, medians, verdict: judge(old, new, clock), counts }
    }

    /// The rise of the median, as a fraction of the old one.
    fn rise(&self) -> Option<f64> {
        let [old, new] = self.medians;
        Some(new?.0 as f64 / old?.0.max(1) as f64 - 1.0)
    }
}

impl Comparison {
    pub(super) fn new(old: &Report, new: &Report, fail_above: Option<f64>) -> Self {
        let names = Names::new(
            old.functions.iter().chain(&new.functions).map(|function| function.name.as_str()),
        );
        let only_in = |report: &Report, other: &Report| -> Vec<String> {
            let others = Function::by_key(&other.functions);
            let own =
                report.functions.iter().filter(|function| !others.contains_key(&function.key()));
            own.map(|function| names.title(function)).collect()
        };
        let before = Function::by_key(&old.functions);
        let mut changes: Vec<Change> = (new.functions.iter())
            .filter_map(|new| Some(Change::new(before.get(&new.key())?, new, names.title(new))))
            .collect();
        let size = |change: &Change| change.rise().map_or(0.0, f64::abs);
        changes.sort_by(|a, b| {
            a.verdict.cmp(&b.verdict).then(size(b).total_cmp(&size(a))).then(a.title.cmp(&b.title))
        });
        let clocks = [old, new].map(Clock::of);
        Self {
            clock: if clocks.contains(&Clock::Gpu) { Clock::Gpu } else { Clock::Host },
            fail_above,
            changes,
            added: only_in(new, old),
            removed: only_in(old, new),
            warning: warning(old, new),
        }
    }

    /// Whether `--fail-above` had anything to go by.
    pub(super) fn compared_any(&self) -> bool {
        self.changes.iter().any(|change| change.clock == self.clock && change.rise().is_some())
    }

    /// The functions that are slower by more than `--fail-above`.
    pub(super) fn regressions(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| {
            let is_above = self.fail_above.is_some() && change.rise() > self.fail_above;
            is_above && change.verdict == Verdict::Slower && change.clock == self.clock
        })
    }
}

fn warning(old: &Report, new: &Report) -> Option<String> {
    let not_compared = |which| {
        format!("the {which} report has no GPU times, and host times cannot stand in for them")
    };
    let [before, after] = [old, new].map(headline::gpu_models);
    match [old, new].map(Clock::of) {
        [Clock::Host, Clock::Gpu] => Some(not_compared("old")),
        [Clock::Gpu, Clock::Host] => Some(not_compared("new")),
        _ if before == after || before.is_empty() || after.is_empty() => None,
        _ => {
            let [before, after] =
                [before, after].map(|models| text::list(models.into_iter().map(text::plain), 3));
            Some(format!("different GPUs: the old report ran on {before}, and the new on {after}"))
        }
    }
}

/// Reads `5%` or `5` as 0.05.
pub(super) fn parse_percent(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let number = text.strip_suffix('%').unwrap_or(text).trim_end();
    match number.parse::<f64>() {
        Ok(percent) if percent > 0.0 && percent < 1.0 && number == text => Err(format!(
            "this could be a fraction or a percentage; add the sign, as in {number}% or 5%"
        )),
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent / 100.0),
        _ => Err("give a percentage of zero or more, such as 5% or 2.5%".to_owned()),
    }
}
