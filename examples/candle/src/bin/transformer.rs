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
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = Device::new_cuda(0).unwrap_or_else(|cause| {
        println!("Running on the CPU, as there is no GPU ({cause}).");
        Device::Cpu
    });
    let model = Model::random(&device)?;
    let tokens = random_tokens(options.tokens.get(), &device)?;

    let mut wall = Duration::ZERO;
    for step in 0..WARMUP_STEPS + options.steps {
        let start = Instant::now();
        model.forward(&tokens)?;
        device.synchronize()?;
        if step >= WARMUP_STEPS {
            wall += start.elapsed();
        }
    }
    println!(
        "Synchronised wall clock: {:.3?} a step.",
        wall / options.steps
    );
    Ok(())
}
