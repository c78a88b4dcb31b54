//! One row for each function and label, for a spreadsheet or a data frame.

use std::io::{self, Write};

use super::{figures, text, units};
use crate::Report;
use crate::report::{Function, Quantity, Stats, key_of};

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns(&Function::default()).iter().map(|(heading, _)| heading))?;
    for function in &report.functions {
        writer.write_record(columns(function).iter().map(|(_, value)| value))?;
    }
    writer.flush()
}

/// Each heading with its value, which is empty where nothing was measured.
fn columns(function: &Function) -> Vec<(String, String)> {
    let reasons =
        function.unmeasured.iter().map(|(reason, calls)| format!("{}={calls}", key_of(reason)));
    let streams = function.streams.iter().map(ToString::to_string);
    let rate = |work| optional(units::per_second(work).map(f64::round));
    let counts = [
        ("name", as_text(&function.name)),
        ("label", as_text(function.label.as_deref().unwrap_or_default())),
        ("calls", function.calls.to_string()),
        ("warmup_calls", function.warmup_calls.to_string()),
        ("samples", function.samples.to_string()),
        ("unmeasured", reasons.collect::<Vec<_>>().join(" ")),
    ];
    let details = [
        ("busy_fraction", optional(figures::busy(function))),
        ("bytes_per_s", rate(function.bytes)),
        ("flops_per_s", rate(function.flops)),
        ("event_samples", function.event_samples.to_string()),
        ("record_samples", function.record_samples.to_string()),
        ("replay_samples", function.replay_samples.to_string()),
        (
            "warmup_gpu_mean_ns",
            optional(function.warmup.gpu_ns.as_ref().map(|stats| stats.mean.round())),
        ),
        (
            "warmup_host_mean_ns",
            optional(function.warmup.host_ns.as_ref().map(|stats| stats.mean.round())),
        ),
        ("streams", as_text(&streams.collect::<Vec<_>>().join(", "))),
        ("lower_bound_calls", function.lower_bounds.values().max().unwrap_or(&0).to_string()),
        ("gpu_passed_over_ns", optional(function.gpu_ns.as_ref().map(|stats| stats.passed_over.0))),
    ];
    let owned = |(heading, value): (&str, String)| (heading.to_owned(), value);
    (counts.into_iter().map(owned))
        .chain(statistics("gpu", function.gpu_ns.as_ref()))
        .chain(statistics("busy", function.busy_ns.as_ref()))
        .chain(statistics("host", function.host_ns.as_ref()))
        .chain(details.into_iter().map(owned))
        .chain(statistics("wait", function.wait_ns.as_ref()))
        .chain([owned(("allocated_bytes", function.allocated_bytes.to_string()))])
        .chain(
            Quantity::ALL
                .map(|it| (key_of(it), optional(function.mean(it).map(|mean| mean as f32)))),
        )
        .collect()
}

fn statistics(clock: &str, stats: Option<&Stats>) -> impl Iterator<Item = (String, String)> {
    let values = stats.map(|stats| {
        let [mean, stddev] = [stats.mean, stats.stddev].map(|nanos| nanos.round() as u64);
        [
            stats.total.0,
            mean,
            stddev,
            stats.min.0,
            stats.p50.0,
            stats.p95.0,
            stats.p99.0,
            stats.max.0,
        ]
    });
    let keys =
        ["total", "mean", "stddev", "min", "p50", "p95", "p99", "max"].into_iter().enumerate();
    keys.map(move |(index, key)| {
        (format!("{clock}_{key}_ns"), optional(values.map(|values| values[index])))
    })
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// An apostrophe keeps a spreadsheet from running the cell as a formula.
fn as_text(cell: &str) -> String {
    let cell = text::plain(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}
