//! The project's overhead targets, judged by one run.

use gpu_timed_overhead::table::{Cost, Time};

use crate::cases::{Case, Shape};
use crate::ways::Way;

const FLAT: Case = Case::new(Shape::Flat, 10, 1);
const FLAT_EMPTY: Case = Case::new(Shape::Flat, 0, 1);
const TREE: Case = Case::new(Shape::Tree, 10, 1);
const LONE: Case = Case::new(Shape::Lone, 10, 1);
const LONE_EMPTY: Case = Case::new(Shape::Lone, 0, 1);
const OUTSIDE: Case = Case::new(Shape::Outside, 0, 1);
const SYNCED_GRAPH: Case = Case::new(Shape::SyncedGraph, 5, 1);
const HOST: Case = Case::new(Shape::Host, 0, 1);

/// The most that a way may add.
#[derive(Clone, Copy)]
enum Limit {
    /// This many times what another way adds.
    Times(f64, Way),
    /// This many nanoseconds more than another way adds.
    Above(f64, Way),
    /// This many nanoseconds.
    Nanoseconds(f64),
    /// This share of the untimed run more than another way adds.
    Slowdown(f64, Way),
    /// This many times its own ratio to the pair in another case.
    RatioIn(f64, Case),
}

const TARGETS: &[(Case, Way, Limit)] = &[
    (TREE, Way::Bare, Limit::Times(0.15, Way::Pair)),
    (FLAT, Way::Bare, Limit::Times(0.15, Way::Pair)),
    (OUTSIDE, Way::Bare, Limit::Slowdown(0.01, Way::Subscribed)),
    (SYNCED_GRAPH, Way::Bare, Limit::Slowdown(0.02, Way::Subscribed)),
    (HOST, Way::Bare, Limit::Nanoseconds(15.0)),
    (TREE, Way::Every, Limit::Times(0.4, Way::Pair)),
    (FLAT, Way::Every, Limit::Times(0.65, Way::Pair)),
    (FLAT, Way::Unwatched, Limit::Times(1.15, Way::Pair)),
    (LONE, Way::Every, Limit::Times(1.1, Way::Pair)),
    (LONE_EMPTY, Way::Every, Limit::Above(400.0, Way::Pair)),
    (FLAT, Way::Every, Limit::Times(0.4, Way::Sync)),
    (FLAT, Way::Unwatched, Limit::Times(0.4, Way::Sync)),
    (FLAT_EMPTY, Way::Every, Limit::Times(0.4, Way::Sync)),
    (FLAT, Way::Every, Limit::Times(0.2, Way::TorchSync)),
    (FLAT, Way::Every, Limit::Times(0.2, Way::TorchLater)),
    (FLAT, Way::Every, Limit::Times(0.2, Way::TorchPooled)),
    (FLAT, Way::Every, Limit::Times(0.2, Way::TorchProfiler)),
    (FLAT_EMPTY, Way::Every, Limit::Times(0.2, Way::TorchSync)),
    (FLAT_EMPTY, Way::Every, Limit::Times(0.2, Way::TorchLater)),
    (FLAT_EMPTY, Way::Every, Limit::Times(0.2, Way::TorchPooled)),
    (FLAT_EMPTY, Way::Every, Limit::Times(0.2, Way::TorchProfiler)),
    (FLAT, Way::Sampled, Limit::Times(0.05, Way::Pair)),
    (HOST, Way::Skipped, Limit::Nanoseconds(15.0)),
    (Case { threads: 8, ..FLAT }, Way::Every, Limit::RatioIn(1.2, FLAT)),
    (Case { threads: 8, ..FLAT_EMPTY }, Way::Every, Limit::RatioIn(1.2, FLAT_EMPTY)),
    (Case { threads: 8, ..TREE }, Way::Every, Limit::RatioIn(1.2, TREE)),
    (HOST, Way::Every, Limit::Times(1.0, Way::Hotpath)),
    (HOST, Way::Off, Limit::Nanoseconds(2.0)),
];

/// What the run measured.
#[derive(Default)]
pub struct Costs(pub Vec<(Case, Way, Cost)>);

impl Costs {
    pub fn get(&self, case: Case, way: Way) -> Option<&Cost> {
        let found = self.0.iter().find(|row| (row.0, row.1) == (case, way));
        found.map(|(_, _, cost)| cost)
    }

    /// Prints each target whose figures the run has.
    pub fn print_targets(&self) {
        println!("\n| Case | Way | At most | Measured | Verdict |\n|---|---|---|--:|---|");
        for &(case, way, limit) in TARGETS {
            if let Some(verdict) = self.judge(case, way, limit) {
                println!("| {case} | {way} | {verdict} |");
            }
        }
    }

    fn judge(&self, case: Case, way: Way, limit: Limit) -> Option<String> {
        let cost = self.get(case, way)?;
        let ratio = |case, other| self.get(case, way)?.ratio_to(self.get(case, other)?);
        let (most, measured, target, shown) = match limit {
            Limit::Times(most, other) => {
                let times = ratio(case, other)?;
                (most, times, format!("{most} × {other}"), format!("{times:.2} ×"))
            }
            Limit::Above(most, other) => {
                let more = cost.added_ns - self.get(case, other)?.added_ns;
                (most, more, format!("{} above {other}", Time(most)), Time(more).to_string())
            }
            Limit::Nanoseconds(most) => {
                (most, cost.added_ns, Time(most).to_string(), Time(cost.added_ns).to_string())
            }
            Limit::Slowdown(most, other) => {
                let more = cost.slowdown() - self.get(case, other)?.slowdown();
                let percent = |share: f64| format!("{:.1}% slower", 100.0 * share);
                (most, more, format!("{} than {other}", percent(most)), percent(more))
            }
            Limit::RatioIn(most, other) => {
                let times = ratio(case, Way::Pair)?
                    / ratio(other, Way::Pair).filter(|&ratio| ratio > 0.0)?;
                (most, times, format!("{most} × its ratio in {other}"), format!("{times:.2} ×"))
            }
        };
        let verdict = match cost.fault {
            Some(_) => "**missed**: wrong readings",
            None if measured <= most => "met",
            None => "**missed**",
        };
        Some(format!("{target} | {shown} | {verdict}"))
    }
}
