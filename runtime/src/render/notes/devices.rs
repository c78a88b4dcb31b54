//! Whether a GPU was throttled.

use super::{text, units};
use crate::Report;
use crate::render::headline::process_name;
use crate::report::{Device, Nanos, Process, Throttle};

/// A GPU under load touches its power cap now and then.
const LEAST_SHARE: f64 = 0.1;
/// The counters move in steps, so a shorter time says little.
const LEAST_TIME: Nanos = Nanos(100_000_000);

struct Finding<'a> {
    process: &'a Process,
    device: &'a Device,
    cause: Throttle,
    share: f64,
    observed: Nanos,
}

/// Describes the worst case, and counts the other GPUs.
pub(super) fn throttled(report: &Report) -> Option<String> {
    let findings: Vec<Finding<'_>> = (report.processes.iter())
        .flat_map(|process| process.devices.iter().filter_map(|device| finding(process, device)))
        .collect();
    let Finding { process, device, cause, share, observed } =
        findings.iter().max_by(|a, b| a.share.total_cmp(&b.share))?;
    let owner = match report.processes.len() {
        1 => String::new(),
        _ => format!(" of {}", text::plain(&process_name(process))),
    };
    let others = match findings.len() - 1 {
        0 => String::new(),
        others => format!(", the worst of {}", units::count(others as u64 + 1)),
    };
    let (by, advice) = explain(*cause);
    Some(format!(
        "throttled: GPU {}{owner} was slowed by {by} for {} of the {} observed{others}. Times may be \
         longer and vary more; {advice}.",
        device.ordinal,
        units::percent(*share),
        units::time(*observed),
    ))
}

/// Causes overlap, so they are not added up. Those that halve the clocks come first.
fn finding<'a>(process: &'a Process, device: &'a Device) -> Option<Finding<'a>> {
    let throttling = device.throttling.as_ref().filter(|it| it.observed_ns.0 > 0)?;
    let observed = throttling.observed_ns;
    let share = |time: Nanos| (time.0 as f64 / observed.0 as f64).min(1.0);
    let is_severe = |cause| matches!(cause, Throttle::HardwareThermal | Throttle::PowerBrake);
    let (&cause, &time) = (throttling.throttled_ns.iter())
        .filter(|&(_, &time)| time >= LEAST_TIME && share(time) >= LEAST_SHARE)
        .max_by_key(|&(&cause, &time)| (is_severe(cause), time))?;
    Some(Finding { process, device, cause, share: share(time), observed })
}

fn explain(cause: Throttle) -> (&'static str, &'static str) {
    match cause {
        Throttle::PowerCap => (
            "its power cap",
            "to compare runs, lock the clocks at a rate that it can hold, with nvidia-smi -lgc",
        ),
        Throttle::Thermal => ("heat", "check its cooling"),
        Throttle::HardwareThermal => ("overheating, to half speed or less,", "check its cooling"),
        Throttle::PowerBrake => {
            ("the power brake, to half speed or less,", "check the machine's power supply")
        }
        Throttle::SyncBoost => (
            "its sync boost group",
            "find the group's slowest GPU with nvidia-smi -q -d PERFORMANCE",
        ),
    }
}
