//! Measures what gpu-timed adds to a whole program.

use std::fs;
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::Parser;
use gpu_timed_overhead::Result;
use gpu_timed_overhead::round::quantile;

/// Runs a program with `GPU_TIMED=off` and with default settings in turn, and compares the two.
///
/// The last number that the program prints is its time. Some machines switch between a fast and a
/// slow state, so the best runs are compared as well as the medians.
#[derive(Parser)]
struct Options {
    /// Runs of each
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

struct Run {
    time: f64,
    /// The CPU time of gpu-timed's threads, as a share of the time for which they were seen.
    worker_share: f64,
}

fn main() -> Result {
    let options = Options::parse();
    let (mut untimed, mut timed) = (Vec::new(), Vec::new());
    for turn in 0..2 * options.runs.get() {
        // The order reverses every round, so that drift cancels.
        let is_timed = matches!(turn % 4, 1 | 2);
        if is_timed { &mut timed } else { &mut untimed }.push(run(&options.command, is_timed)?);
    }
    let at = |runs: &[Run], q| quantile(runs.iter().map(|run| run.time), q);
    for (name, q) in [("best", 0.0), ("median", 0.5), ("worst", 1.0)] {
        let (off, on) = (at(&untimed, q), at(&timed, q));
        println!("{name}: {off:.4} off, {on:.4} timed, {:+.1}%", 100.0 * (on / off - 1.0));
    }
    let worker = quantile(timed.iter().map(|run| run.worker_share), 0.5);
    println!("worker: {:.1}% of a core", 100.0 * worker);
    Ok(())
}

fn run(words: &[String], is_timed: bool) -> Result<Run> {
    const PERIOD: Duration = Duration::from_millis(50);
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .envs([("GPU_TIMED", if is_timed { "on" } else { "off" }), ("GPU_TIMED_QUIET", "1")])
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut cpu, mut seen_for) = (Duration::ZERO, Duration::ZERO);
    while child.try_wait()?.is_none() {
        std::thread::sleep(PERIOD);
        if let Some(so_far) = worker_cpu(child.id()) {
            (cpu, seen_for) = (so_far, seen_for + PERIOD);
        }
    }
    let output = String::from_utf8(child.wait_with_output()?.stdout)?;
    let time = output.split_whitespace().rev().find_map(|word| word.parse().ok());
    Ok(Run {
        time: time.ok_or("the program printed no time")?,
        worker_share: cpu.div_duration_f64(seen_for.max(PERIOD)),
    })
}

/// The CPU time of the thread that reads samples, on Linux.
fn worker_cpu(process: u32) -> Option<Duration> {
    fs::read_dir(format!("/proc/{process}/task")).ok()?.flatten().find_map(|task| {
        let read = |file| fs::read_to_string(task.path().join(file)).ok();
        read("comm").filter(|name| name.trim() == "gpu-timed-read")?;
        Some(Duration::from_nanos(read("schedstat")?.split(' ').next()?.parse().ok()?))
    })
}
