//! Picks scenarios, runs them and prints the verdicts.

mod checks;
mod libraries;
mod process;
mod run;
mod scenario;

use std::fmt::Write;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use clap::Parser;

pub use checks::Slack;
pub use libraries::built_library;
pub use run::Run;
pub use scenario::{Driver, Ending, Scenario, Suite};

/// Where scenarios run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Simulator,
    Gpu,
}

/// Runs gpu-timed's whole-process scenarios.
#[derive(Parser)]
#[allow(clippy::struct_excessive_bools, reason = "independent switches")]
struct Options {
    /// Run only scenarios whose names contain one of these
    filters: Vec<String>,
    /// Leave out scenarios whose names contain this
    #[arg(long)]
    skip: Vec<String>,
    /// Match whole names
    #[arg(long)]
    exact: bool,
    /// Use the real driver and GPU instead of the simulator
    #[arg(long)]
    gpu: bool,
    /// Run the long scenarios instead of the others
    #[arg(long, alias = "ignored")]
    long: bool,
    /// How many scenarios run at once
    #[arg(long, alias = "test-threads", default_value = "6")]
    jobs: std::num::NonZeroUsize,
    /// Print each scenario's output even if it passes
    #[arg(long, aliases = ["nocapture", "no-capture"])]
    show_output: bool,
    /// Print only failures and the count
    #[arg(long, short)]
    quiet: bool,
    /// Print the names and run nothing
    #[arg(long)]
    list: bool,
    /// Be this scenario's program
    #[arg(long, hide = true)]
    play: Option<String>,
}

impl Options {
    fn target(&self) -> Target {
        if self.gpu { Target::Gpu } else { Target::Simulator }
    }

    fn selects(&self, scenario: &Scenario) -> bool {
        let matches = |filter: &String| {
            scenario.name == *filter || (!self.exact && scenario.name.contains(filter))
        };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skip.iter().any(matches)
            && scenario.is_long == self.long
            && scenario.runs_on(self.target())
    }
}

pub fn main(suite: &Suite) -> ExitCode {
    let options = Options::parse();
    if let Some(name) = &options.play {
        let scenario = suite.iter().find(|scenario| scenario.name == *name);
        process::play(&scenario.expect("a scenario of that name"));
        return ExitCode::SUCCESS;
    }
    let selected: Vec<_> = suite.iter().filter(|one| options.selects(one)).collect();
    if options.list {
        for scenario in &selected {
            println!("{}", scenario.name);
        }
        return ExitCode::SUCCESS;
    }

    let (started, total) = (Instant::now(), selected.len());
    let (alone, together): (Vec<_>, Vec<_>) =
        selected.into_iter().partition(|scenario| options.gpu && scenario.is_alone);
    let mut failed = run_all(&together, options.jobs.get(), &options);
    failed.extend(run_all(&alone, 1, &options));

    println!("\ntook {:.1} s", started.elapsed().as_secs_f64());
    for name in &failed {
        println!("failed: {name}");
    }
    println!("{} passed, {} failed", total - failed.len(), failed.len());
    // The runner holds the timed functions too, and would list them as never called.
    // SAFETY: the threads that ran the scenarios have ended.
    unsafe { std::env::set_var("GPU_TIMED_QUIET", "1") };
    // `cargo test` gives its filter to every test program, so there an empty selection is normal.
    ExitCode::from(u8::from(!failed.is_empty() || (total == 0 && !cfg!(test))))
}

/// Returns the names of those that failed.
fn run_all(scenarios: &[Scenario], jobs: usize, options: &Options) -> Vec<String> {
    let (next, failed) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some(scenario) = scenarios.get(next.fetch_add(1, Relaxed)) {
                    if !run_one(scenario, options) {
                        failed.lock().unwrap().push(scenario.name.clone());
                    }
                }
            });
        }
    });
    failed.into_inner().unwrap()
}

fn run_one(scenario: &Scenario, options: &Options) -> bool {
    let started = Instant::now();
    let run = process::start(scenario, options.target());
    let seconds = started.elapsed().as_secs_f64();
    run.check_what_always_holds(scenario);
    if run.has_played(scenario) {
        (scenario.check)(&run);
    }
    let (figures, failures) = run.findings();
    let verdict = if failures.is_empty() { "ok  " } else { "FAIL" };
    let mut text = format!("{verdict} {} ({seconds:.1} s) {figures}", scenario.name);
    for failure in &failures {
        let _ = write!(text, "\n     ! {failure}");
    }
    if options.show_output || !failures.is_empty() {
        for line in run.details().lines() {
            let _ = write!(text, "\n     | {line}");
        }
    }
    if !options.quiet || !failures.is_empty() {
        println!("{}", text.trim_end());
    }
    failures.is_empty()
}
