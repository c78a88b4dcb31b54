//! The `GPU_TIMED*` environment variables, read at the first timed call.
//!
//! Those that decide on CUPTI are also read at load.

mod filter;
mod output;
mod values;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

pub(crate) use filter::Filter;
pub(crate) use output::{Output, rank};

use crate::stream::RawStream;

const DEFAULT_BUDGET: f64 = 0.02;

static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::read);

#[inline]
pub(crate) fn settings() -> &'static Settings {
    &SETTINGS
}

#[expect(clippy::struct_excessive_bools, reason = "each is a switch that users set")]
pub(crate) struct Settings {
    pub(crate) enabled: bool,
    pub(crate) outputs: Vec<Output>,
    /// Whether an output needs the timeline.
    pub(crate) timeline: bool,
    pub(crate) quiet: bool,
    pub(crate) kernels: bool,
    pub(crate) stream: Option<RawStream>,
    pub(crate) warmup: Option<u64>,
    pub(crate) sample: Option<u64>,
    /// The share of the wall time that measuring may cost, if there is a limit.
    pub(crate) budget: Option<f64>,
    pub(crate) filter: Filter,
    pub(crate) interval: Option<Duration>,
    /// How long the exit waits for a GPU that makes no progress.
    pub(crate) exit_wait: Duration,
    pub(crate) watch: bool,
    pub(crate) graphs: bool,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(crate) signals: bool,
    /// A line for each bad value. Its setting keeps the default.
    pub(crate) complaints: Vec<String>,
}

impl Settings {
    fn read() -> Self {
        let mut reader = Reader::default();
        let outputs = reader.outputs();
        let interval = reader.parsed("GPU_TIMED_INTERVAL", values::period).flatten();
        if interval.is_some() && outputs.is_empty() {
            let complaint = "GPU_TIMED_INTERVAL has no file to rewrite; set GPU_TIMED_OUTPUT too";
            reader.complaints.push(complaint.to_owned());
        }
        let (kernels, sample, budget) = reader.thoroughness();
        Self {
            enabled: reader.parsed("GPU_TIMED", values::switch).unwrap_or(true),
            timeline: outputs.iter().any(|output| output.form.needs_timeline()),
            outputs,
            quiet: reader.parsed("GPU_TIMED_QUIET", values::switch).unwrap_or(false),
            kernels,
            stream: reader.parsed("GPU_TIMED_STREAM", values::stream),
            warmup: reader.parsed("GPU_TIMED_WARMUP", values::count),
            sample,
            budget,
            filter: Filter::new(&text("GPU_TIMED_FILTER").unwrap_or_default()),
            interval,
            exit_wait: reader
                .parsed("GPU_TIMED_EXIT_WAIT", values::duration)
                .unwrap_or(Duration::from_secs(5)),
            watch: reader.parsed("GPU_TIMED_WATCH", values::switch).unwrap_or(true),
            graphs: reader.parsed("GPU_TIMED_GRAPHS", values::switch).unwrap_or(true),
            signals: reader.parsed("GPU_TIMED_SIGNALS", values::switch).unwrap_or(true),
            complaints: reader.complaints,
        }
    }
}

/// Whether to subscribe before `main`. The program may still change its mind, so nothing is kept.
#[cfg(target_os = "linux")]
pub(crate) fn watches_from_load() -> bool {
    is_switched_on() && is_on("GPU_TIMED_WATCH")
}

/// `GPU_TIMED` as it stands before the first timed call.
#[cfg(any(target_os = "linux", feature = "tracing"))]
pub(crate) fn is_switched_on() -> bool {
    is_on("GPU_TIMED")
}

#[cfg(any(target_os = "linux", feature = "tracing"))]
fn is_on(name: &str) -> bool {
    Reader::default().parsed(name, values::switch).unwrap_or(true)
}

/// The budget as it stands before the first timed call.
pub(crate) fn early_budget() -> Option<f64> {
    Reader::default().thoroughness().2
}

pub(crate) fn chosen_cupti() -> Option<PathBuf> {
    text("GPU_TIMED_CUPTI").map(PathBuf::from)
}

/// A variable's value, unless it is unset or blank.
fn text(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    let value = value.to_string_lossy();
    Some(values::trim(&value).to_owned()).filter(|value| !value.is_empty())
}

#[derive(Default)]
struct Reader {
    complaints: Vec<String>,
}

impl Reader {
    fn parsed<T>(
        &mut self,
        name: &str,
        parse: fn(&str) -> Result<T, values::Accepts>,
    ) -> Option<T> {
        let value = text(name)?;
        let complain = |accepts| {
            self.complaints.push(format!("ignoring {name}={value:?}: it accepts {accepts}"));
        };
        parse(&value.to_lowercase()).map_err(complain).ok()
    }

    /// Whether to list kernels, the `sample` for all, and the budget that is left by those.
    fn thoroughness(&mut self) -> (bool, Option<u64>, Option<f64>) {
        let kernels = self.parsed("GPU_TIMED_KERNELS", values::switch).unwrap_or(false);
        let sample = self.parsed("GPU_TIMED_SAMPLE", values::one_in);
        let budget = self.parsed("GPU_TIMED_BUDGET", values::budget);
        let budget = budget.unwrap_or((!kernels).then_some(DEFAULT_BUDGET));
        (kernels, sample, budget.filter(|_| sample != Some(1)))
    }

    fn outputs(&mut self) -> Vec<Output> {
        let list = text("GPU_TIMED_OUTPUT").unwrap_or_default();
        let outputs = values::list(&list).filter_map(|pattern| {
            let complain = |cause| {
                self.complaints.push(format!("ignoring {pattern:?} in GPU_TIMED_OUTPUT: {cause}"));
            };
            Output::new(pattern).map_err(complain).ok()
        });
        outputs.collect()
    }
}
