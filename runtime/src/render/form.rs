//! The forms that a report can be saved in.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use super::{csv, folded, html, json, markdown, summary, trace};
use crate::Report;

/// A kind of output file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Json,
    Csv,
    Markdown,
    Text,
    Html,
    Folded,
    Trace,
}

const ENDINGS: [(&str, Form); 7] = [
    (".json", Form::Json),
    (".csv", Form::Csv),
    (".md", Form::Markdown),
    (".txt", Form::Text),
    (".html", Form::Html),
    (".folded", Form::Folded),
    (".trace.json", Form::Trace),
];

impl Form {
    /// The form that the file name's ending picks, in upper or lower case.
    pub(crate) fn of(path: &Path) -> Result<Self, UnknownForm> {
        // The dot lets a file called just `trace.json` be a trace.
        let name = format!(".{}", path.file_name().unwrap_or_default().display()).to_lowercase();
        ENDINGS
            .into_iter()
            .filter(|(ending, _)| name.ends_with(ending) && name[1..].contains('.'))
            .max_by_key(|(ending, _)| ending.len())
            .map(|(_, form)| form)
            .ok_or(UnknownForm)
    }

    /// The name of `path`, which has this form's ending, with `mark` before that ending.
    pub(super) fn marked(self, path: &Path, mark: &str) -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut parts: Vec<_> = name.split('.').collect();
        let in_ending = if self == Self::Trace { 2 } else { 1 };
        parts.insert(parts.len().saturating_sub(in_ending), mark);
        parts.join(".")
    }

    /// Whether it shows when each call ran.
    pub(crate) fn needs_timeline(self) -> bool {
        matches!(self, Self::Html | Self::Trace)
    }

    /// Writes `report` in this form.
    pub(crate) fn write(self, report: &Report, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Json => json::write(report, out),
            Self::Csv => csv::write(report, out),
            Self::Markdown => markdown::write(report, out),
            Self::Text => out.write_all(summary::unfolded(report).as_bytes()),
            Self::Folded => folded::write(report, out),
            Self::Html => html::write(report, out),
            Self::Trace => trace::write(report, out),
        }
    }
}

/// Saves `report` at `path`. A reader finds the old file or the new one, whole.
#[cfg(feature = "cli")]
pub(crate) fn save(report: &Report, form: Form, path: &Path) -> io::Result<()> {
    super::file::replace(path, |out| form.write(report, out))
}

/// A file name whose ending picks no [`Form`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UnknownForm;

impl fmt::Display for UnknownForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [others @ .., last] = ENDINGS.map(|(ending, _)| ending);
        write!(f, "the file name must end in {} or {last}", others.join(", "))
    }
}

impl std::error::Error for UnknownForm {}
