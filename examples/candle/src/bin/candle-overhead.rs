//! Measures what each way of timing every layer and operation adds to the transformer.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::{Duration, Instant};

use candle_core::cuda::cudarc::driver::{CudaContext, sys};
use candle_core::{Device, Tensor};
use clap::{Parser, ValueEnum};
use gpu_timed::report::Reason;
use gpu_timed_candle::{LAYERS, Layer, Model, random_tokens};
use gpu_timed_overhead::peers::{PooledPairs, SyncRecipe, Timer, Untimed};
use gpu_timed_overhead::round::{Readings, Round, complete_report};
use gpu_timed_overhead::table::{Cost, HEADING, Time};
use gpu_timed_overhead::workers::{self, Workers, alternate, this_program};
use gpu_timed_overhead::{Result, pin};

/// The model, and each layer with its eight operations.
const CALLS_PER_STEP: u64 = 1 + 9 * LAYERS as u64;
const WARMUP_STEPS: u64 = 5;
const MOST_TIMES_PAIR: f64 = 0.7;

/// Measures the wall time that each way adds to a timed call, reading its results included.
///
/// The columns are those of `overhead`, but "Median" is what was read for a whole step.
#[derive(Parser)]
struct Options {
    /// Token counts to run, in turn
    #[arg(default_value = "2048")]
    tokens: Vec<NonZeroUsize>,
    /// Rounds of each way
    #[arg(long, default_value = "8")]
    rounds: NonZeroUsize,
    /// Steps in a round
    #[arg(long, default_value = "30")]
    steps: NonZeroU64,
    /// Processes of each way. Each takes about 3 GB of GPU memory
    #[arg(long, default_value = "2")]
    processes: NonZeroUsize,
    #[arg(long, hide = true)]
    worker: Option<Way>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Way {
    Untimed,
    Pair,
    Sync,
    Bare,
}

impl Way {
    fn name(self) -> String {
        let value = self.to_possible_value().expect("no way is skipped");
        value.get_name().to_owned()
    }
}

fn main() -> Result {
    // SAFETY: no thread has been started.
    unsafe { workers::silence_summaries() };

    let options = Options::parse();
    if let Some(way) = options.worker {
        return serve(way);
    }
    let ways = Way::value_variants();
    let start = |&way: &Way| {
        let mut command = this_program()?;
        command.arg(way.name());
        if way != Way::Bare {
            // The attributes then load nothing and cost one branch each.
            command.env("GPU_TIMED", "off");
        }
        Workers::start(&mut command, options.processes.get())
    };
    let mut workers = ways.iter().map(start).collect::<Result<Vec<_>>>()?;
    workers.iter_mut().try_for_each(Workers::wait_until_ready)?;

    for tokens in &options.tokens {
        let rounds = alternate(ways, options.rounds.get(), |way, round| {
            workers[way as usize].run(round, &(tokens, options.steps))
        });
        let rounds = rounds.into_iter().collect::<Result<Vec<_>>>()?;
        print_table(&format!("candle/{tokens}"), &rounds, options.steps.get())?;
    }
    Ok(())
}

fn print_table(case: &str, rounds: &[Vec<Round>], steps: u64) -> Result {
    let cost = |way: Way| {
        let untimed = &rounds[Way::Untimed as usize];
        Cost::new(&rounds[way as usize], untimed, steps * CALLS_PER_STEP, &[Reason::SampledOut])
    };
    let [pair, sync, mut bare] = [Way::Pair, Way::Sync, Way::Bare].map(cost);
    // Host-bound steps differ by a tenth between processes.
    let [shortest, longest] =
        [0.8, 1.2].map(|share| Duration::from_secs_f64(share * pair.outermost_ns / 1e9));
    bare.check(bare.outermost_ns, shortest, longest);

    let untimed_step = Time(bare.untimed_ns * CALLS_PER_STEP as f64);
    println!("\nAn untimed step of {CALLS_PER_STEP} calls takes {untimed_step}.\n\n{HEADING}");
    for (way, cost) in [(Way::Pair, &pair), (Way::Sync, &sync), (Way::Bare, &bare)] {
        println!("{}", cost.row(case, &way.name(), Some(&pair), cost.outermost_ns));
    }
    if [&pair, &sync, &bare].iter().any(|cost| cost.fault.is_some()) {
        return Err("some readings were wrong".into());
    }
    let verdict = match bare.ratio_to(&pair) {
        Some(ratio) if ratio <= MOST_TIMES_PAIR => "met",
        Some(_) => "**missed**",
        None => "lost in the noise",
    };
    println!("\nThe target when GPU-bound, at most {MOST_TIMES_PAIR} × pair: {verdict}.");
    Ok(())
}

fn serve(way: Way) -> Result {
    let device = Device::new_cuda(0)?;
    let stream = device.as_cuda_device()?.cuda_stream();
    keep_freed_memory(stream.context())?;
    let model = Model::random(&device)?;
    let (pairs, sync) = (PooledPairs::new(&stream), SyncRecipe::new(&stream));
    let tokens = random_tokens(8, &device)?;
    for _ in 0..WARMUP_STEPS {
        model.forward(&tokens)?;
    }
    device.synchronize()?;

    workers::serve(|(count, steps): (usize, u64)| {
        let tokens = random_tokens(count, &device)?;
        let run = |steps| {
            match way {
                Way::Untimed => by_hand(&model, &tokens, steps, &Untimed)?,
                Way::Pair => by_hand(&model, &tokens, steps, &pairs)?,
                Way::Sync => by_hand(&model, &tokens, steps, &sync)?,
                Way::Bare => (0..steps).try_for_each(|_| model.forward(&tokens).map(drop))?,
            }
            device.synchronize()
        };
        let report = || (way == Way::Bare).then(complete_report);
        let peer_readings = || match way {
            Way::Pair => pairs.take_readings(),
            Way::Sync => sync.take_readings(),
            Way::Untimed | Way::Bare => None,
        };

        // The GPU was another process's a moment ago.
        run(2)?;
        drop((peer_readings(), report()));
        gpu_timed::reset();

        let (mut round, report) = pin::on_core(0, || {
            let start = Instant::now();
            run(steps).map(|()| Round::close(start, report))
        })?;
        round.readings = report.as_ref().map(Readings::from).or_else(peer_readings);
        Ok(round)
    })
}

/// By default each wait returns freed memory to the system. Mapping it again would add noise to
/// every round, and would count against the sync recipe on every call.
fn keep_freed_memory(context: &CudaContext) -> Result {
    let (mut pool, mut bytes) = (std::ptr::null_mut(), u64::MAX);
    let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    // SAFETY: both pointers are to locals, and the threshold is a u64.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&raw mut pool, context.cu_device()).result()?;
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast()).result()?;
    }
    Ok(())
}

/// `Model::forward`, with `timer` around each call that has the attribute.
fn by_hand(
    model: &Model,
    tokens: &Tensor,
    steps: u64,
    timer: &impl Timer,
) -> candle_core::Result<()> {
    for _ in 0..steps {
        timer.call::<0, _>(|| {
            let forward = |x, layer| timer.call::<1, _>(|| layer_by_hand(layer, &x, timer));
            model.layers.iter().try_fold(tokens.clone(), forward)
        })?;
    }
    timer.finish();
    Ok(())
}

/// `Layer::forward` likewise. Each tensor is freed where it is there.
fn layer_by_hand(layer: &Layer, x: &Tensor, timer: &impl Timer) -> candle_core::Result<Tensor> {
    let normalise = |x: &Tensor| timer.call::<2, _>(|| layer.normalise(x));
    let project = |x: &Tensor| timer.call::<3, _>(|| layer.project(x));
    let attend = |heads: &Tensor| timer.call::<4, _>(|| Layer::attend(heads));
    let mix = |attended: &Tensor, x: &Tensor| timer.call::<5, _>(|| layer.mix(attended, x));
    let expand = |x: &Tensor| timer.call::<6, _>(|| layer.expand(x));
    let activate = |hidden: &Tensor| timer.call::<7, _>(|| Layer::activate(hidden));
    let contract = |hidden: &Tensor, x: &Tensor| timer.call::<8, _>(|| layer.contract(hidden, x));

    let heads = project(&normalise(x)?)?;
    let x = mix(&attend(&heads)?, x)?;
    let hidden = expand(&normalise(&x)?)?;
    contract(&activate(&hidden)?, &x)
}
