//! The ledger alone, fed with made-up logs. All times here are in microseconds.

mod lifetime;
mod ownership;
mod properties;
mod replays;
mod script;
mod spans;

use crate::report::{Function, Reason, Report, Stats};

/// The figures at a path of the call tree, such as `outer/inner`.
#[track_caller]
fn at<'a>(report: &'a Report, path: &str) -> &'a Function {
    let place = path.split('/').try_fold(None, |parent, name| {
        report.tree.iter().position(|it| it.parent == parent && it.function.name == name).map(Some)
    });
    let Some(Some(place)) = place else { panic!("the call tree has no {path}") };
    &report.tree[place].function
}

/// Rounding hides the nanosecond that each entry takes.
fn total(stats: Option<&Stats>) -> Option<u64> {
    stats.map(|stats| (stats.total.0 + 500) / 1000)
}

fn gpu(function: &Function) -> Option<u64> {
    total(function.gpu_ns.as_ref())
}

fn busy(function: &Function) -> Option<u64> {
    total(function.busy_ns.as_ref())
}

fn unmeasured(function: &Function) -> Vec<(Reason, u64)> {
    function.unmeasured.clone().into_iter().collect()
}
