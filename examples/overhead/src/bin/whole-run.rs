//! Measures what gpu-timed adds to a whole program.

use std::fs;
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::Parser;
use gpu_timed_overhead::Result;
use gpu_timed_overhead::round::quantile;
use gpu_timed_overhead::workers::alternate;

/// Runs a program with `GPU_TIMED=off` and with default settings in turn, and compares the two.
///
/// The last number that the program prints is its time. Some machines switch between a fast and a
/// slow state, so the best runs are compared as well as the medians.
#[derive(Parser)]
struct Options {
    /// Runs of each
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// Also runs it untimed with this one more argument, with which it times itself by hand
    #[arg(long, allow_hyphen_values = true)]
    by_hand: Option<String>,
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
    let by_hand = options.by_hand.map(|argument| [&options.command[..], &[argument]].concat());
    let mut ways = vec![("off", &options.command), ("timed", &options.command)];
    ways.extend(by_hand.as_ref().map(|command| ("by hand", command)));
    let runs =
        alternate(&ways, options.runs.get(), |(name, command), _| run(command, name == "timed"));
    let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    for (name, q) in [("best", 0.0), ("median", 0.5), ("worst", 1.0)] {
        let at = |way: usize| quantile(runs[way].iter().map(|run| run.time), q);
        print!("{name}: {:.4} off", at(0));
        for (way, (name, _)) in ways.iter().enumerate().skip(1) {
            print!(", {:.4} {name} ({:+.1}%)", at(way), 100.0 * (at(way) / at(0) - 1.0));
        }
        println!();
    }
    let worker = quantile(runs[1].iter().map(|run| run.worker_share), 0.5);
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
