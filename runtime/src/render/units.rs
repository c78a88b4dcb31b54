//! Numbers as people read them.

use crate::report::{Function, Nanos, Quantity, Throughput};

/// Three significant digits in the unit that suits, such as `19.8 ms`.
pub(crate) fn time(time: Nanos) -> String {
    if time.0 < 1000 {
        return format!("{} ns", time.0);
    }
    match time.0 as f64 / 1e9 {
        seconds if seconds < 999.5 => scaled(time.0 as f64, &["ns", "µs", "ms", "s"]),
        seconds if seconds < 3600.0 => scaled(seconds / 60.0, &["min"]),
        seconds => scaled(seconds / 3600.0, &["h"]),
    }
}

/// Like [`time`], for a mean.
pub(crate) fn mean(nanos: f64) -> String {
    time(Nanos(nanos.round() as u64))
}

/// Each of `units` is a thousand times the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}", units[unit])
}

/// With thousands set apart, such as `1,520`.
pub(crate) fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

/// Such as `1 call` or `1,520 calls`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A mean of counts, such as `1 sync`, `0.25 syncs` or `1,520 syncs`.
fn on_average(mean: f64, one: &str, several: &str) -> String {
    let step = 10_f64.powf(1.0 - mean.max(1e-9).log10().floor());
    let number = if mean < 10.0 {
        ((mean * step).round() / step).to_string()
    } else {
        count(mean.round() as u64)
    };
    format!("{number} {}", if number == "1" { one } else { several })
}

/// Such as `120 launches a call`.
pub(crate) fn quantity(quantity: Quantity, value: f64) -> String {
    match quantity {
        Quantity::LaunchesPerCall => on_average(value, "launch", "launches") + " a call",
        Quantity::SyncsPerCall => on_average(value, "sync", "syncs") + " a call",
        Quantity::IdleNsPerSync => mean(value) + " idle after a sync",
        Quantity::CopiedBytesPerCall => bytes(value) + " copied a call",
        Quantity::NsPerKernel => mean(value) + " a kernel",
    }
}

/// Such as `4.10 kB`.
pub(crate) fn bytes(bytes: f64) -> String {
    if bytes < 999.5 {
        format!("{bytes:.0} B")
    } else {
        scaled(bytes, &["B", "kB", "MB", "GB", "TB"])
    }
}

/// A fraction of one as a whole percentage. Something never shows as nothing.
pub(crate) fn percent(fraction: f64) -> String {
    if fraction > 0.0 && fraction < 0.01 {
        "<1%".to_owned()
    } else {
        format!("{:.0}%", fraction * 100.0)
    }
}

/// The work done in a second of GPU time.
pub(crate) fn per_second(work: Option<Throughput>) -> Option<f64> {
    work.map(|work| work.amount * 1e9 / work.gpu_ns.0 as f64).filter(|rate| rate.is_finite())
}

/// Such as `412 GB/s (9% of peak), 48.0 TFLOP/s`, or nothing if the function gave neither amount.
pub(crate) fn rates(function: &Function, share_of_peak: Option<f64>) -> String {
    let share = share_of_peak.map(|share| format!(" ({} of peak)", percent(share)));
    let bytes_unit = format!("B/s{}", share.unwrap_or_default());
    let kinds = [(function.bytes, &*bytes_unit), (function.flops, "FLOP/s")];
    let rates = kinds.into_iter().filter_map(|(work, unit)| {
        Some(scaled(per_second(work)?, &["", "k", "M", "G", "T", "P", "E"]) + unit)
    });
    rates.collect::<Vec<_>>().join(", ")
}
