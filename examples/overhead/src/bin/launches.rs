//! Launches empty kernels inside one long timed call, for `whole-run`.

use std::time::{Duration, Instant};

use cudarc::driver::CudaStream;
use gpu_timed::gpu_timed;
use gpu_timed_examples::{Result, Spin, argument, open_gpu};

#[gpu_timed]
fn launch_all(kernel: &Spin, stream: &CudaStream, launches: u32) -> Result {
    for _ in 0..launches {
        kernel.launch(stream, Duration::ZERO)?;
    }
    Ok(stream.synchronize()?)
}

fn main() -> Result {
    let launches = argument("a number of launches", 1_000_000)?;
    let context = open_gpu()?;
    let (kernel, stream) = (Spin::load(&context)?, context.new_stream()?);
    let start = Instant::now();
    launch_all(&kernel, &stream, launches)?;
    println!("{:.4} µs a launch", start.elapsed().as_secs_f64() * 1e6 / f64::from(launches));
    Ok(())
}
