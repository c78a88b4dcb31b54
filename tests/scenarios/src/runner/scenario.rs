//! The description of a scenario.

use std::sync::Arc;
use std::time::Duration;

use super::{Run, Target};

/// How a process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    TimedOut,
}

/// What the process finds as `libcuda.so.1`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// The simulated or the real one.
    Any,
    Simulated,
    /// The simulated one, less these functions of the driver or CUPTI.
    Lacking(&'static [&'static str]),
    Missing,
}

#[derive(Clone)]
#[allow(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Scenario {
    pub name: String,
    pub program: Arc<dyn Fn() + Send + Sync>,
    pub check: Arc<dyn Fn(&Run) + Send + Sync>,
    pub environment: Vec<(&'static str, &'static str)>,
    pub driver: Driver,
    pub ending: Ending,
    pub summaries: usize,
    pub has_report: bool,
    pub expects_notes: bool,
    pub expects_unfinished: bool,
    pub expects_lower_bounds: bool,
    pub is_alone: bool,
    pub is_long: bool,
    has_unwatched_twin: bool,
}

/// All scenarios.
#[derive(Default)]
pub struct Suite(Vec<Scenario>);

impl Suite {
    /// Adds a scenario that exits with 0, prints one summary, and writes a report with no notes.
    ///
    /// `program` runs in a process of its own, where it may assert. What it prints on stdout is
    /// shown as figures. `check` runs afterwards, in the runner.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        program: impl Fn() + Send + Sync + 'static,
        check: impl Fn(&Run) + Send + Sync + 'static,
    ) -> &mut Scenario {
        self.0.push(Scenario {
            name: name.into(),
            program: Arc::new(program),
            check: Arc::new(check),
            environment: Vec::new(),
            driver: Driver::Any,
            ending: Ending::Exit(0),
            summaries: 1,
            has_report: true,
            expects_notes: false,
            expects_unfinished: false,
            expects_lower_bounds: false,
            is_alone: false,
            is_long: false,
            has_unwatched_twin: false,
        });
        self.0.last_mut().expect("it was just added")
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Scenario> {
        self.0.iter().flat_map(|scenario| {
            let twin = scenario.has_unwatched_twin.then(|| {
                let mut twin = scenario.clone();
                twin.name += "/unwatched";
                twin.env("GPU_TIMED_WATCH", "0");
                twin
            });
            [scenario.clone()].into_iter().chain(twin)
        })
    }
}

impl Scenario {
    /// Runs it a second time with `GPU_TIMED_WATCH=0`.
    pub fn also_unwatched(&mut self) -> &mut Self {
        self.has_unwatched_twin = true;
        self
    }

    /// Gives it a real GPU to itself. Otherwise other processes stretch its readings there, and
    /// only their lower bounds are checked.
    pub fn alone(&mut self) -> &mut Self {
        self.is_alone = true;
        self
    }

    /// Runs it only with `--long`.
    pub fn long(&mut self) -> &mut Self {
        self.is_long = true;
        self
    }

    pub fn driver(&mut self, driver: Driver) -> &mut Self {
        self.driver = driver;
        self
    }

    pub fn simulated(&mut self) -> &mut Self {
        self.driver(Driver::Simulated)
    }

    /// Runs it with no driver, which gives one note.
    pub fn host_only(&mut self) -> &mut Self {
        self.driver(Driver::Missing).with_notes()
    }

    pub fn env(&mut self, name: &'static str, value: &'static str) -> &mut Self {
        self.environment.push((name, value));
        self
    }

    /// Lifts the budget, for a program that would exceed it.
    pub fn measuring_all(&mut self) -> &mut Self {
        self.env("GPU_TIMED_SAMPLE", "1")
    }

    pub fn ends(&mut self, ending: Ending) -> &mut Self {
        self.ending = ending;
        self
    }

    pub fn summaries(&mut self, count: usize) -> &mut Self {
        self.summaries = count;
        self
    }

    pub fn without_report(&mut self) -> &mut Self {
        self.has_report = false;
        self
    }

    /// Leaves the report's notes to the scenario's own check.
    pub fn with_notes(&mut self) -> &mut Self {
        self.expects_notes = true;
        self
    }

    /// Allows calls whose work is not finished at the exit. Elsewhere such a call is a lost sample.
    pub fn with_unfinished(&mut self) -> &mut Self {
        self.expects_unfinished = true;
        self
    }

    /// Leaves rows that are marked as lower bounds to the scenario's own check.
    pub fn with_lower_bounds(&mut self) -> &mut Self {
        self.expects_lower_bounds = true;
        self
    }

    pub(super) fn runs_on(&self, target: Target) -> bool {
        target == Target::Simulator || matches!(self.driver, Driver::Any | Driver::Missing)
    }

    pub(super) fn is_watched(&self) -> bool {
        !self.environment.contains(&("GPU_TIMED_WATCH", "0"))
    }

    pub(super) fn timeout(&self, target: Target) -> Duration {
        Duration::from_secs(match target {
            _ if self.is_long => 400,
            Target::Simulator => 120,
            Target::Gpu => 30,
        })
    }
}
