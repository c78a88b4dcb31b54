//! Random programs give the same results, return codes and graph shapes with timing on and off.
//!
//! To see one seed's outcome, run `UNCHANGED_SEEDS=7..8 scenarios --play unchanged/0`.

mod program;
mod worker;

use std::ops::Range;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use crate::runner::{Run, Suite};

const SEEDS: &str = "UNCHANGED_SEEDS";
const OFF: (&str, &str) = ("GPU_TIMED", "off");
const BATCH: u64 = 3;

pub fn add(suite: &mut Suite) {
    for batch in 0..4 {
        let check = |run: &Run| {
            let samples: u64 = run.report.functions.iter().map(|row| row.samples).sum();
            run.expect(samples > 50, "timing to be on");
        };
        let program = move || compare(batch * BATCH..(batch + 1) * BATCH);
        let scenario = suite.add(format!("unchanged/{batch}"), program, check);
        scenario.alone().with_notes().with_lower_bounds().env("GPU_SIM_RACE_US", "100");
    }
    let scenario = suite.add("unchanged/long", keep_comparing, |_| ());
    scenario.long().summaries(0).without_report().env(OFF.0, OFF.1).env("GPU_SIM_RACE_US", "100");
}

fn outcomes(seeds: Range<u64>) -> String {
    seeds.map(program::run).collect()
}

/// Compares this process with an untimed one, unless it was started as one side of a comparison.
fn compare(seeds: Range<u64>) {
    if let Ok(given) = std::env::var(SEEDS) {
        let (from, to) = given.split_once("..").expect("a range");
        // SAFETY: it only ends this process if it hangs.
        unsafe { libc::alarm(100) };
        return print!("{}", outcomes(from.parse().unwrap()..to.parse().unwrap()));
    }
    assert_same(&outcomes(seeds.clone()), &in_process(&seeds, OFF).0);
}

/// The outcomes and the stderr of a new process that has `setting`.
fn in_process(seeds: &Range<u64>, setting: (&str, &str)) -> (String, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--play", "unchanged/0"]).env(SEEDS, format!("{seeds:?}"));
    command.env_remove(OFF.0).env_remove("GPU_TIMED_OUTPUT").env(setting.0, setting.1);
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(
        output.status.success(),
        "seeds {seeds:?} with {setting:?}: {}\n{stderr}",
        output.status
    );
    (stdout, stderr)
}

fn assert_same(timed: &str, untimed: &str) {
    for (timed, untimed) in timed.lines().zip(untimed.lines()) {
        assert_eq!(timed, untimed, "timed, then untimed");
    }
    assert_eq!(timed.len(), untimed.len());
}

/// Each batch has new processes, so that the runtime's start and exit are tried again too.
fn keep_comparing() {
    let settings =
        [("GPU_TIMED_BUDGET", "2%"), ("GPU_TIMED_SAMPLE", "1"), ("GPU_TIMED_SAMPLE", "3")];
    let first = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() * 1_000;
    let (started, mut next) = (Instant::now(), first);
    for setting in settings.into_iter().cycle() {
        let seeds = next..next + BATCH;
        let (timed, summary) = in_process(&seeds, setting);
        assert!(summary.contains("gpu total"), "seeds {seeds:?} were not timed:\n{summary}");
        assert_same(&timed, &in_process(&seeds, OFF).0);
        next = seeds.end;
        if started.elapsed() > Duration::from_secs(190) {
            break;
        }
    }
    println!("{} programs from seed {first}", next - first);
}
