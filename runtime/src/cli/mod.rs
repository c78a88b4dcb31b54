//! The `gpu-timed` command.

mod check;
mod diff;
mod load;
mod memory;
mod merge;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

pub use memory::ExitWhenFull;

use crate::Report;
use crate::render::{self, Form, headline, text, units};

const REGRESSION: u8 = 1;
const BAD_INPUT: u8 = 2;

/// Shows, merges and compares the reports that GPU_TIMED_OUTPUT=report.json saves.
#[derive(Parser)]
#[command(
    name = "gpu-timed",
    version,
    after_help = "Exit status: 0, or 1 for a regression, or 2 for bad input."
)]
#[expect(clippy::doc_markdown, reason = "this is the help text")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a report, or convert it
    Show {
        /// A JSON report
        report: PathBuf,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Combine the reports of several processes, and name the slowest
    Merge {
        /// JSON reports, which may themselves be merged ones
        #[arg(required = true, value_name = "REPORT")]
        reports: Vec<PathBuf>,
        #[command(flatten)]
        outputs: Outputs,
        /// Count a run again if it is given more than once
        #[arg(long)]
        allow_repeats: bool,
    },
    /// Say which functions got faster or slower, allowing for noise
    Diff {
        /// The JSON report to compare against
        old: PathBuf,
        /// The JSON report of the change
        new: PathBuf,
        /// Exit with status 1 if a function is slower by more than this, such as 5%
        #[arg(long, value_name = "PERCENT", value_parser = diff::parse_percent, allow_hyphen_values = true)]
        fail_above: Option<f64>,
        /// Print Markdown
        #[arg(long)]
        markdown: bool,
    },
}

#[derive(Args)]
struct Outputs {
    /// Write a file instead of printing: .json, .csv, .md, .txt, .html, .folded or .trace.json (repeatable)
    #[arg(short = 'o', long = "output", value_name = "FILE", value_parser = parse_output)]
    files: Vec<(PathBuf, Form)>,
}

fn parse_output(name: &str) -> Result<(PathBuf, Form), String> {
    let form = Form::of(Path::new(name)).map_err(|unknown| unknown.to_string())?;
    Ok((name.into(), form))
}

/// What to tell the user, who can put it right.
#[derive(Debug)]
struct BadInput(String);

impl BadInput {
    fn in_file(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

/// Runs the command that the process's arguments give.
#[must_use]
pub fn main() -> ExitCode {
    run(Arguments::parse().command).unwrap_or_else(|BadInput(message)| {
        // There is nowhere left to report a closed stderr.
        let _ = writeln!(io::stderr(), "gpu-timed: {}", text::clip(&text::plain(&message), 1000));
        BAD_INPUT.into()
    })
}

fn run(command: Command) -> Result<ExitCode, BadInput> {
    match command {
        Command::Show { report, outputs } => outputs.deliver(&load::load(&report)?)?,
        Command::Merge { reports, outputs, allow_repeats } => {
            let merged = merge::merge_files(&reports, allow_repeats)?;
            outputs.deliver(&merged)?;
            if !outputs.files.is_empty() {
                print(&format!("merged {}\n", units::counted(reports.len() as u64, "report")))?;
                print(&headline::slowest(&merged).map(|line| line + "\n").unwrap_or_default())?;
            }
        }
        Command::Diff { old, new, fail_above, markdown } => {
            let reports = (load::load(&old)?, load::load(&new)?);
            let comparison = diff::Comparison::new(&reports.0, &reports.1, fail_above);
            print(&if markdown { comparison.markdown() } else { comparison.text() })?;
            if fail_above.is_some() && !comparison.compared_any() {
                let (old, new) = (old.display(), new.display());
                return Err(BadInput(format!(
                    "{old} and {new} have no times that can be compared"
                )));
            }
            if comparison.regressions().next().is_some() {
                return Ok(REGRESSION.into());
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Outputs {
    fn deliver(&self, report: &Report) -> Result<(), BadInput> {
        if self.files.is_empty() {
            return print(&render::summary(report, render::wants_colour(&io::stdout())));
        }
        if let Some((path, _)) = self.files.iter().find(|(_, form)| *form == Form::Trace)
            && report.timeline.is_none()
        {
            return Err(BadInput::in_file(
                path,
                "there is no timeline to write. A process records one only if GPU_TIMED_OUTPUT names a \
                 .trace.json or .html file, and a merged report has none",
            ));
        }
        self.files.iter().try_for_each(|(path, form)| {
            render::save(report, *form, path)
                .map_err(|error| BadInput::in_file(path, format!("cannot write it: {error}")))
        })
    }
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), BadInput> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(BadInput(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}
