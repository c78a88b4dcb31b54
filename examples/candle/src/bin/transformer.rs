//! Runs the transformer, with a synchronised wall clock to compare with the summary's top row.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use candle_core::{Device, Result};
use clap::Parser;
use gpu_timed_candle::{Model, random_tokens};

const WARMUP_STEPS: u32 = 5;

/// Runs a 16-layer transformer with every layer and operation timed.
#[derive(Parser)]
struct Options {
    /// Tokens in a step. With 2048 the GPU sets the pace, and with 8 the host does
    #[arg(default_value = "2048")]
    tokens: NonZeroUsize,
    /// Steps after the warm-up
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// Runs the steps inside one more timed call, as under a timed `main`
    #[arg(long)]
    enclosed: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = Device::new_cuda(0).unwrap_or_else(|cause| {
        println!("Running on the CPU, as there is no GPU ({cause}).");
        Device::Cpu
    });
    let model = Model::random(&device)?;
    let tokens = random_tokens(options.tokens.get(), &device)?;

    // A sync after every step would also make the driver give back its pooled memory each time.
    let run = |steps| -> Result<Duration> {
        let start = Instant::now();
        for _ in 0..steps {
            model.forward(&tokens)?;
        }
        device.synchronize()?;
        Ok(start.elapsed())
    };
    run(WARMUP_STEPS)?;
    let _enclosing = options.enclosed.then(|| gpu_timed::scope!("main"));
    let wall = run(options.steps)?;
    println!(
        "Synchronised wall clock: {:.4} ms a step.",
        (wall / options.steps).as_secs_f64() * 1e3
    );
    Ok(())
}
