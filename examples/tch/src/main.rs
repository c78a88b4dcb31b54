//! Trains a network with tch. libtorch runs the backward pass on a thread of its own, and bare
//! attributes still time it.
//!
//! Build with `LIBTORCH` set to the `torch` folder of a CUDA wheel of torch 2.11, and run with
//! its `lib` on `LD_LIBRARY_PATH`.

mod models;
mod truth;

use std::error::Error;
use std::time::Instant;

use clap::Parser;
use gpu_timed::gpu_timed;
use tch::nn::{Adam, Optimizer, OptimizerConfig, VarStore};
use tch::{Cuda, Device, Tensor};

use models::{Architecture, Model};

/// Trains a network, with the step and its three parts timed.
#[derive(Parser)]
struct Options {
    #[arg(default_value = "mlp")]
    architecture: Architecture,
    /// Timed steps. With 1, the summary shows each function's first call
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// Steps before those, outside the timed functions, in which libtorch loads its kernels
    #[arg(long, default_value_t = 3)]
    untimed: u32,
    /// Prints a synchronised wall clock for each function. Run it with `GPU_TIMED=off`
    #[arg(long)]
    truth: bool,
    /// Runs the steps inside one more timed call, as under a timed `main`
    #[arg(long)]
    enclosed: bool,
}

#[gpu_timed]
fn step(model: &Model, optimiser: &mut Optimizer) {
    let loss = forward(model);
    backward(&loss);
    optimise(optimiser);
}

#[gpu_timed]
fn forward(model: &Model) -> Tensor {
    model.loss()
}

#[gpu_timed]
fn backward(loss: &Tensor) {
    loss.backward();
}

#[gpu_timed]
fn optimise(optimiser: &mut Optimizer) {
    optimiser.step();
    optimiser.zero_grad();
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    if !Cuda::is_available() {
        return Err("libtorch finds no CUDA device".into());
    }
    let variables = VarStore::new(Device::Cuda(0));
    let model = Model::new(options.architecture, &variables.root());
    let mut optimiser = Adam::default().build(&variables, 1e-4)?;
    for _ in 0..options.untimed {
        model.loss().backward();
        optimiser.step();
        optimiser.zero_grad();
    }

    if options.truth {
        truth::print(&model, &mut optimiser, options.steps);
    } else {
        Cuda::synchronize(0);
        let _enclosing = options.enclosed.then(|| gpu_timed::scope!("main"));
        let start = Instant::now();
        (0..options.steps).for_each(|_| step(&model, &mut optimiser));
        Cuda::synchronize(0);
        let millis = (start.elapsed() / options.steps).as_secs_f64() * 1e3;
        println!("Synchronised wall clock: {millis:.4} ms a step.");
    }
    Ok(())
}
