//! What a scenario's process left behind.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::fs;
use std::process::Output;

use gpu_timed::Report;
use gpu_timed::report::{Function, Reason, Stats, Topic};
use tempfile::TempDir;

use super::{Ending, Scenario, Target};

pub const REPORT: &str = "report.json";

/// A finished process. Checks note their failures and go on, so one run shows them all.
pub struct Run {
    pub stderr: String,
    pub report: Report,
    pub is_watched: bool,
    pub target: Target,
    /// Whether no other process can have stretched the readings.
    pub is_undisturbed: bool,
    ending: Ending,
    folder: TempDir,
    figures: RefCell<Vec<String>>,
    failures: RefCell<Vec<String>>,
}

/// A row's name as scenarios write it: `step`, or `step[label]`.
pub fn short_name(function: &Function) -> String {
    let name = function.name.rsplit("::").next().unwrap_or_default();
    match &function.label {
        Some(label) => format!("{name}[{label}]"),
        None => name.to_owned(),
    }
}

impl Run {
    pub(super) fn new(
        scenario: &Scenario,
        target: Target,
        ending: Ending,
        output: &Output,
        folder: TempDir,
    ) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut run = Self {
            figures: RefCell::new(stdout.lines().map(str::to_owned).collect()),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            report: Report::default(),
            is_watched: scenario.is_watched(),
            target,
            is_undisturbed: target == Target::Simulator || scenario.is_alone,
            ending,
            folder,
            failures: RefCell::default(),
        };
        if scenario.has_report {
            match serde_json::from_str(&run.file(REPORT)) {
                Ok(report) => run.report = report,
                Err(error) => run.fail(format!("{REPORT}: {error}")),
            }
        }
        run
    }

    pub fn fail(&self, failure: String) {
        self.failures.borrow_mut().push(failure);
    }

    pub fn expect(&self, holds: bool, what: &str) {
        if !holds {
            self.fail(format!("expected {what}"));
        }
    }

    #[allow(clippy::needless_pass_by_value, reason = "callers pass temporaries")]
    pub fn equal<T: PartialEq + Debug>(&self, what: &str, actual: T, expected: T) {
        if actual != expected {
            self.fail(format!("{what}: got {actual:?}, expected {expected:?}"));
        }
    }

    /// Adds a measured figure to the scenario's line.
    pub fn show(&self, figure: String) {
        self.figures.borrow_mut().push(figure);
    }

    /// Whether stderr has `text`, however its lines were wrapped.
    pub fn has_said(&self, text: &str) -> bool {
        let words: Vec<_> = self.stderr.split_whitespace().collect();
        words.join(" ").contains(text)
    }

    pub fn says(&self, text: &str) {
        self.expect(self.has_said(text), &format!("{text:?} on stderr"));
    }

    pub fn is_silent_on(&self, text: &str) {
        self.expect(!self.has_said(text), &format!("no {text:?} on stderr"));
    }

    /// The names of the files that the process left in its folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_else(|error| {
            self.fail(format!("{name}: {error}"));
            String::new()
        })
    }

    pub fn has_row(&self, name: &str) -> bool {
        let mut names = self.report.functions.iter().map(short_name);
        names.any(|known| known == name)
    }

    pub fn row(&self, name: &str) -> Function {
        let mut functions = self.report.functions.iter();
        let found = functions.find(|function| short_name(function) == name);
        self.expect(found.is_some(), &format!("a row {name}"));
        found.cloned().unwrap_or_default()
    }

    /// Every path through the call tree, such as `outer/inner`, sorted.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<String> = Vec::new();
        for node in &self.report.tree {
            let above = node.parent.and_then(|parent| paths.get(parent));
            let above = above.map(|path| format!("{path}/")).unwrap_or_default();
            paths.push(above + &short_name(&node.function));
        }
        paths.sort();
        paths
    }

    pub fn topics(&self) -> Vec<Topic> {
        self.report.notes.iter().map(|note| note.topic).collect()
    }

    /// Whether the program got far enough for its own checks to mean anything.
    pub(super) fn has_played(&self, scenario: &Scenario) -> bool {
        self.ending == scenario.ending
    }

    pub(super) fn check_what_always_holds(&self, scenario: &Scenario) {
        self.equal("ending", self.ending, scenario.ending);
        let is_heading = |line: &&str| line.starts_with("function ") && line.contains(" calls");
        let summaries = self.stderr.lines().filter(is_heading).count();
        self.equal("summaries", summaries, scenario.summaries);
        let has_alarm = self.has_said("simulated driver:");
        self.equal("an alarm", has_alarm, scenario.name.starts_with("misuse/"));
        for text in ["NaN", "\x1b[", "panicked at runtime"] {
            self.is_silent_on(text);
        }
        if !scenario.expects_notes {
            let mut topics = self.topics();
            topics.retain(|&topic| self.is_watched || topic != Topic::Watching);
            self.equal("notes", topics, Vec::new());
        }
        if !scenario.expects_unfinished {
            self.no_row("unfinished calls", |row| row.unmeasured.contains_key(&Reason::Unfinished));
        }
        // Another process's work on the GPU looks like backlog of an unknown length.
        if !scenario.expects_lower_bounds && self.is_undisturbed {
            self.no_row("lower bounds", |row| !row.lower_bounds.is_empty());
        }
        let nodes = self.report.tree.iter().map(|node| &node.function);
        for row in self.report.functions.iter().chain(nodes.clone()) {
            let parts = row.warmup_calls + row.samples + row.unmeasured.values().sum::<u64>();
            let sources = row.event_samples + row.record_samples + row.replay_samples;
            let times = row.gpu_ns.as_ref().map_or(0, |gpu| gpu.count);
            self.equal(
                &format!("{}: kinds of call, sources and times", short_name(row)),
                [parts, sources, times],
                [row.calls, row.samples, row.samples],
            );
        }
        self.equal(
            "calls in the tree",
            nodes.map(|row| row.calls).sum::<u64>(),
            self.report.functions.iter().map(|row| row.calls).sum(),
        );
    }

    fn no_row(&self, with: &str, has: impl Fn(&Function) -> bool) {
        let rows = self.report.functions.iter().filter(|row| has(row));
        self.equal(&format!("rows with {with}"), rows.map(short_name).collect(), Vec::new());
    }

    /// The figures, and the failures.
    pub(super) fn findings(&self) -> (String, Vec<String>) {
        (self.figures.borrow().join("; "), self.failures.take())
    }

    pub(super) fn details(&self) -> String {
        const MOST_LINES: usize = 60;
        let lines: Vec<_> = self.stderr.lines().take(MOST_LINES).collect();
        let mut text = lines.join("\n");
        let spread = |stats: &Stats| [stats.min.0, stats.p50.0, stats.max.0];
        for row in self.report.functions.iter().take(MOST_LINES / 2) {
            let _ = write!(
                text,
                "\n{}: {} calls, {} warm-up, events/records/replays {:?}, {:?}, {:?}, \
                 min/p50/max ns: gpu {:?}, busy {:?}",
                short_name(row),
                row.calls,
                row.warmup_calls,
                [row.event_samples, row.record_samples, row.replay_samples],
                row.unmeasured,
                row.lower_bounds,
                row.gpu_ns.as_ref().map(spread),
                row.busy_ns.as_ref().map(spread),
            );
        }
        text
    }
}
