//! Measures what gpu-timed and its peers add to each timed call.

mod cases;
mod shapes;
mod targets;
mod timers;
mod ways;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Parser;
use gpu_timed::report::Reason;
use gpu_timed_examples::open_gpu;
use gpu_timed_overhead::Result;
use gpu_timed_overhead::round::Round;
use gpu_timed_overhead::table::{Cost, HEADING, Time};
use gpu_timed_overhead::workers::{self, Workers, alternate};

use cases::{Case, Job, Shape};
use targets::Costs;
use ways::{Process, Way};

/// Measures the wall time that each way of timing adds to a call, reading its results included.
///
/// Figures are medians over the rounds, and the spread is half the interquartile range. "Closing"
/// is the final read of a round, which the added time includes. "Readings" is the number of calls
/// measured in a round, and "Median" what was read for the innermost function.
#[derive(Parser)]
#[command(name = "overhead")]
struct Options {
    /// Runs the cases whose names contain one of these, such as `tree`, `flat/10us/1t` or `host`
    cases: Vec<String>,
    /// Runs only these ways, and their baselines
    #[arg(long, value_delimiter = ',')]
    ways: Vec<Way>,
    /// Rounds of each way
    #[arg(long, default_value = "7")]
    rounds: NonZeroUsize,
    /// Processes of each way
    #[arg(long, default_value = "3")]
    processes: NonZeroUsize,
    /// Roughly how many milliseconds an untimed round lasts
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..=1000))]
    millis: u64,
    /// Runs only what needs no GPU
    #[arg(long)]
    no_gpu: bool,
    #[arg(long, hide = true)]
    worker: bool,
    #[arg(long, hide = true)]
    subscribed: bool,
}

fn main() -> Result {
    // SAFETY: no thread has been started.
    unsafe { workers::silence_summaries() };

    let options = Options::parse();
    if options.worker {
        if options.subscribed {
            worker::subscribe()?;
        }
        return worker::serve(!options.no_gpu);
    }
    let gpu = if options.no_gpu { Err("no GPU (--no-gpu)".into()) } else { open_gpu() };
    let gpu = gpu.and_then(|context| Ok(context.name()?));
    match &gpu {
        Ok(name) => {
            println!("{name}; {} rounds, {} processes a way.", options.rounds, options.processes);
        }
        Err(cause) => println!("Only host-only calls are measured, as there is {cause}."),
    }

    let plan = plan(&options, gpu.is_ok());
    if plan.is_empty() {
        return Err("no case that can run here matches".into());
    }
    let mut workers = start_workers(&plan, &options, gpu.is_ok());
    let mut costs = Costs::default();
    println!("\n{HEADING}");
    for (case, mut ways) in plan {
        ways.retain(|way| workers.contains_key(&way.process()));
        compare(case, &ways, &options, &mut workers, &mut costs);
    }
    costs.print_targets();

    if costs.0.iter().any(|(_, _, cost)| cost.fault.is_some()) {
        return Err("some readings were wrong".into());
    }
    Ok(())
}

/// The chosen cases, each with its chosen ways and their baselines, in the order of [`Way`].
fn plan(options: &Options, gpu: bool) -> Vec<(Case, Vec<Way>)> {
    let mut plan = cases::all();
    plan.retain_mut(|(case, ways)| {
        ways.retain(|way| options.ways.is_empty() || options.ways.contains(way));
        let with_baselines = ways.iter().flat_map(|&way| [way.baseline(), way]);
        *ways = with_baselines.collect::<BTreeSet<_>>().into_iter().collect();
        let name = case.to_string();
        let named =
            options.cases.is_empty() || options.cases.iter().any(|part| name.contains(part));
        named && !ways.is_empty() && (gpu || case.shape == Shape::Host)
    });
    plan
}

fn start_workers(
    plan: &[(Case, Vec<Way>)],
    options: &Options,
    gpu: bool,
) -> BTreeMap<Process, Workers> {
    let needed: BTreeSet<_> =
        plan.iter().flat_map(|(_, ways)| ways).map(|way| way.process()).collect();
    let start = |process: Process| {
        let copies = if process.is_slow() { 1 } else { options.processes.get() };
        Workers::start(&mut process.command(gpu)?, copies)
    };
    let starting: Vec<_> = needed.into_iter().map(|process| (process, start(process))).collect();

    let mut ready = BTreeMap::new();
    for (process, workers) in starting {
        match workers.and_then(|mut workers| workers.wait_until_ready().map(|()| workers)) {
            Ok(workers) => drop(ready.insert(process, workers)),
            Err(cause) => println!("{process:?} is skipped: {cause}."),
        }
    }
    ready
}

/// Runs one case in every way and prints its rows.
fn compare(
    case: Case,
    ways: &[Way],
    options: &Options,
    workers: &mut BTreeMap<Process, Workers>,
    costs: &mut Costs,
) {
    let steps = case.steps(Duration::from_millis(options.millis));
    let outcomes = alternate(ways, options.rounds.get(), |way, round| {
        let workers = workers.get_mut(&way.process()).ok_or("not started")?;
        workers.run(round, &Job { case, way, steps })
    });
    let mut finished = BTreeMap::<Way, Vec<Round>>::new();
    for (&way, result) in ways.iter().zip(outcomes) {
        match result {
            Ok(rounds) => drop(finished.insert(way, rounds)),
            Err(error) => println!("| {case} | {way} | failed: {error} |"),
        }
    }

    for (&way, measured) in &finished {
        let Some(untimed) = finished.get(&way.baseline()) else {
            continue;
        };
        let mut added = Cost::new(measured, untimed, case.calls(steps), excused(case, way));
        if way == way.baseline() {
            println!("| {case} | {way} | ({} in all) |", Time(added.untimed_ns));
            continue;
        }
        let pair = costs.get(case, Way::Pair);
        check_median(&mut added, case, way, pair);
        println!("{}", added.row(&case.to_string(), &way.to_string(), pair, added.innermost_ns));
        costs.0.push((case, way, added));
    }
}

/// The reasons for which a call may go unmeasured.
fn excused(case: Case, way: Way) -> &'static [Reason] {
    match (case.shape, way) {
        (Shape::Host, _) => {
            &[Reason::NoGpuWork, Reason::NoDriver, Reason::NoStream, Reason::SampledOut]
        }
        (_, Way::Bare | Way::Sampled) => &[Reason::SampledOut],
        _ => &[],
    }
}

/// No way may read less than the kernels spin. gpu-timed may read 5 µs + 1% more, or a little more
/// than the pair does where launches leave gaps that any span includes. Its own cost is no excuse.
fn check_median(cost: &mut Cost, case: Case, way: Way, pair: Option<&Cost>) {
    let Some(truth) = case.true_time().filter(|_| way != Way::Subscribed) else {
        return;
    };
    let longest = match pair {
        Some(pair) if way.is_gpu_timed() => {
            let by_pair = Duration::from_nanos((1.25 * pair.innermost_ns) as u64);
            (truth.mul_f64(1.01) + Duration::from_micros(5)).max(by_pair)
        }
        _ => truth + Duration::from_millis(1),
    };
    cost.check(cost.innermost_ns, truth.mul_f64(0.99), longest);
}
