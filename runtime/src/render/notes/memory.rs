//! The device memory that the functions asked the driver for.

use std::cmp::Reverse;

use super::{Notes, units};

/// Less than this is not worth a note.
const LEAST_PEAK: u64 = 100_000_000;
const LEAST_KEPT: u64 = 10_000_000;

impl Notes<'_> {
    pub(super) fn memory(&self) -> Option<String> {
        let peaks = self.report.processes.iter().map(|process| process.peak_memory);
        let peak = peaks.max_by_key(|peak| peak.bytes).filter(|peak| peak.bytes >= LEAST_PEAK)?;
        let mut heavy = self.those(|function| function.allocated_bytes >= peak.bytes / 20);
        heavy.sort_by_key(|function| Reverse(function.allocated_bytes));
        heavy.truncate(2);
        let mark = if peak.is_lower_bound { "~" } else { "" };
        let most = self.described(&heavy, |function| {
            format!("{mark}{} in all", units::bytes(function.allocated_bytes as f64))
        });
        Some(format!(
            "memory: {}{} from the driver at the peak{}. A caching allocator hides which functions use its blocks.",
            if peak.is_lower_bound { "at least " } else { "" },
            units::bytes(peak.bytes as f64),
            most.map(|most| format!("; most was allocated by {most}")).unwrap_or_default(),
        ))
    }

    pub(super) fn leaks(&self) -> Option<String> {
        let growing = self.those(|function| {
            function.kept_bytes_per_call.saturating_mul(function.calls) >= LEAST_KEPT
        });
        let described = self.described(&growing, |function| {
            format!("{} a call", units::bytes(function.kept_bytes_per_call as f64))
        });
        Some(format!(
            "memory piles up from {}. Unless it is meant to be kept, that is a leak.",
            described?
        ))
    }
}
