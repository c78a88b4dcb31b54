//! Copies and kernels that overlap on three streams.
//!
//! Each call is timed on its own stream, so the GPU totals add up to more than the wall time.
//! To see the overlap, write a timeline and open it in Perfetto. The optional argument is how many
//! seconds to run.
//!
//! ```sh
//! GPU_TIMED_OUTPUT=streams.trace.json cargo run --release --example streams -- 2
//! ```

use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, PinnedHostSlice};
use gpu_timed::{AsStream, StreamRef, gpu_timed};
use gpu_timed_examples::{Result, Spin, argument, open_gpu};

const STREAMS: usize = 3;
const CHUNK_BYTES: usize = 64 << 20;
const KERNEL_LENGTH: Duration = Duration::from_millis(16);

struct Pipeline {
    stream: Arc<CudaStream>,
    /// Only copies of pinned memory run while the host goes on.
    on_host: PinnedHostSlice<u8>,
    on_device: CudaSlice<u8>,
}

/// Makes `self` the stream parameter of every method.
impl AsStream for Pipeline {
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        self.stream.as_stream()
    }
}

#[gpu_timed(warmup = STREAMS)]
impl Pipeline {
    #[gpu_timed(skip)]
    fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let stream = context.new_stream()?;
        let on_device = stream.alloc_zeros(CHUNK_BYTES)?;
        // SAFETY: the copy below fills it before anything reads it.
        let mut on_host = unsafe { context.alloc_pinned(CHUNK_BYTES) }?;
        stream.memcpy_dtoh(&on_device, &mut on_host)?;
        Ok(Self { stream, on_host, on_device })
    }

    fn process(&mut self, kernel: &Spin) -> Result {
        self.upload()?;
        self.compute(kernel)?;
        self.download()
    }

    #[gpu_timed(bytes = CHUNK_BYTES)]
    fn upload(&mut self) -> Result {
        Ok(self.stream.memcpy_htod(&self.on_host, &mut self.on_device)?)
    }

    fn compute(&self, kernel: &Spin) -> Result {
        Ok(kernel.launch(&self.stream, KERNEL_LENGTH)?)
    }

    #[gpu_timed(bytes = CHUNK_BYTES)]
    fn download(&mut self) -> Result {
        Ok(self.stream.memcpy_dtoh(&self.on_device, &mut self.on_host)?)
    }
}

fn main() -> Result {
    let length = Duration::from_secs(argument("a run time in whole seconds", 1)?);
    let context = open_gpu()?;
    let kernel = Spin::load(&context)?;
    let pipelines = (0..STREAMS).map(|_| Pipeline::new(&context));
    let mut pipelines = pipelines.collect::<Result<Vec<_>>>()?;

    let start = Instant::now();
    while start.elapsed() < length {
        for pipeline in &mut pipelines {
            // Waiting for this stream's last chunk leaves the other streams running.
            pipeline.stream.synchronize()?;
            pipeline.process(&kernel)?;
        }
    }
    Ok(())
}
