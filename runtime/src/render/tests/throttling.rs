//! The note on throttling appears only when it mattered.

use crate::Report;
use crate::report::example::{MS, single};
use crate::report::{Nanos, Throttle, Throttling};

/// All times are milliseconds.
fn throttled(observed: u64, causes: &[(Throttle, u64)]) -> Report {
    let mut report = single(&[MS]);
    report.processes[0].devices[0].throttling = Some(Throttling {
        observed_ns: Nanos(observed * MS),
        throttled_ns: causes.iter().map(|&(cause, time)| (cause, Nanos(time * MS))).collect(),
    });
    report
}

fn note(report: &Report) -> Option<String> {
    Some(report.to_string().split_once("throttled: ")?.1.trim_end().replace("\n  ", " "))
}

#[test]
fn a_small_share_or_a_short_time_is_not_worth_a_note() {
    let overlapping = [(Throttle::PowerCap, 900), (Throttle::Thermal, 900)];
    assert_eq!(note(&throttled(10_000, &overlapping)), None);
    assert_eq!(note(&throttled(120, &[(Throttle::PowerCap, 90)])), None);
}

#[test]
fn the_note_gives_the_cause_that_matters_most_and_its_cure() {
    let report = throttled(2000, &[(Throttle::PowerCap, 300), (Throttle::Thermal, 500)]);
    assert_eq!(
        note(&report).unwrap(),
        "GPU 0 was slowed by heat for 25% of the 2.00 s observed. Times may be longer and vary \
         more; check its cooling."
    );
    let report = throttled(2000, &[(Throttle::PowerCap, 1900), (Throttle::PowerBrake, 500)]);
    assert!(note(&report).unwrap().ends_with("power supply."));
}

#[test]
fn a_merged_report_names_the_worst_process() {
    let mut report = throttled(1000, &[]);
    for (rank, time) in [(1, 800), (2, 300)] {
        let mut process = throttled(1000, &[(Throttle::PowerCap, time)]).processes.remove(0);
        process.rank = Some(rank);
        report.processes.push(process);
    }
    let expected = "GPU 0 of rank 1 (node, pid 100) was slowed by its power cap for 80% of the \
                    1.00 s observed, the worst of 2.";
    assert!(note(&report).unwrap().starts_with(expected), "{report}");
}
