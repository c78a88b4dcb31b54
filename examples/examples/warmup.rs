//! A cold first call against warm ones.
//!
//! The first call loads its kernel, as libraries do on first use, and takes far longer than the
//! rest. `warmup = 5` keeps that out of the mean and reports it under the table.
//!
//! The optional argument is the kernel's length in microseconds, which gives runs to compare:
//!
//! ```sh
//! GPU_TIMED_OUTPUT=old.json cargo run --release --example warmup
//! GPU_TIMED_OUTPUT=new.json cargo run --release --example warmup -- 1100
//! gpu-timed diff old.json new.json --fail-above 5%
//! ```

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use gpu_timed::gpu_timed;
use gpu_timed_examples::{Result, Spin, argument, open_gpu};

struct Solver {
    stream: Arc<CudaStream>,
    kernel: Option<Spin>,
    length: Duration,
}

impl Solver {
    #[gpu_timed(warmup = 5, stream = self.stream)]
    fn step(&mut self) -> Result {
        let kernel = match &mut self.kernel {
            Some(loaded) => loaded,
            cold => cold.insert(Spin::load(self.stream.context())?),
        };
        Ok(kernel.launch(&self.stream, self.length)?)
    }
}

fn main() -> Result {
    let length = Duration::from_micros(argument("a kernel length in whole microseconds", 1000)?);
    let context = open_gpu()?;
    let mut solver = Solver { stream: context.new_stream()?, kernel: None, length };
    for _ in 0..105 {
        solver.step()?;
    }
    // No wait is needed: the summary includes the work that is still in flight.
    Ok(())
}
