//! Reads a saved report, or says what is wrong with the file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{BadInput, check};
use crate::Report;
use crate::report::FORMAT;

/// Several times a report with a full tree and timeline.
const MOST_MEGABYTES: u64 = 256;

pub(super) fn load(path: &Path) -> Result<Report, BadInput> {
    read(path).and_then(|bytes| parse(&bytes)).map_err(|cause| BadInput::in_file(path, cause))
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let limit = MOST_MEGABYTES * 1_000_000;
    let unreadable = |error| format!("cannot read it: {error}");
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size <= limit {
        let mut bytes = Vec::with_capacity(size as usize + 1);
        // A pipe does not know its size.
        if file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(format!("it is too large for a report: the limit is {MOST_MEGABYTES} MB"))
}

fn parse(bytes: &[u8]) -> Result<Report, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match serde_json::from_str::<Report>(&text) {
        Ok(_) if is_malformed => Err("it is not valid UTF-8; save it as UTF-8".to_owned()),
        Ok(report) => {
            check_format(report.format.into())?;
            check::check(&report).map_err(|cause| format!("the report is damaged: {cause}"))?;
            Ok(report)
        }
        Err(error) => {
            Err(diagnose(&text).err().unwrap_or_else(|| format!("the report is damaged: {error}")))
        }
    }
}

/// The little that tells a report of any format from other JSON.
#[derive(Default, Deserialize)]
struct Outline {
    format: Option<IgnoredAny>,
    functions: Option<IgnoredAny>,
    #[serde(rename = "traceEvents")]
    trace_events: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Version {
    format: u64,
}

/// Fails if `text` is anything but a whole report in our format.
fn diagnose(text: &str) -> Result<(), String> {
    const FIX: &str = "GPU_TIMED_OUTPUT=report.json saves one";
    if text.trim().is_empty() {
        return Err("it is empty".to_owned());
    }
    let outline = match serde_json::from_str::<Outline>(text) {
        Ok(outline) => outline,
        Err(error) if error.is_eof() => return Err(format!("it is cut short ({error})")),
        Err(error) if error.is_syntax() => {
            return Err(format!("it is not valid JSON ({error}); {FIX}"));
        }
        Err(_) => Outline::default(),
    };
    if outline.trace_events.is_some() {
        return Err(format!("it is a trace for Perfetto and not a report; {FIX}"));
    }
    if outline.format.is_none() {
        return Err(format!("it is not a gpu-timed report, as it has no `format`; {FIX}"));
    }
    if let Ok(Version { format }) = serde_json::from_str(text) {
        check_format(format)?;
    }
    let foreign = || format!("it is not a gpu-timed report, as it has no `functions`; {FIX}");
    outline.functions.map(drop).ok_or_else(foreign)
}

fn check_format(format: u64) -> Result<(), String> {
    match format {
        0 => Err("the report is damaged: there is no format 0".to_owned()),
        newer if newer > FORMAT.into() => Err(format!(
            "it has format {newer}, which is newer than this gpu-timed reads ({FORMAT}); update gpu-timed"
        )),
        _ => Ok(()),
    }
}
