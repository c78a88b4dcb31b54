//! Timed functions inside a CUDA graph.
//!
//! The functions run once on the host, while the graph is captured. Each replay then counts as a
//! call of each of them, with no change to the code that launches the graph.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{CUgraphInstantiate_flags_enum, CUstreamCaptureMode};
use gpu_timed::gpu_timed;
use gpu_timed_examples::{Result, Spin, open_gpu};

#[gpu_timed]
fn decode(stream: &Arc<CudaStream>, kernel: &Spin) -> Result {
    for _layer in 0..4 {
        attention(stream, kernel)?;
        mlp(stream, kernel)?;
    }
    Ok(())
}

#[gpu_timed]
fn attention(stream: &Arc<CudaStream>, kernel: &Spin) -> Result {
    Ok(kernel.launch(stream, Duration::from_micros(60))?)
}

#[gpu_timed]
fn mlp(stream: &Arc<CudaStream>, kernel: &Spin) -> Result {
    Ok(kernel.launch(stream, Duration::from_micros(30))?)
}

fn main() -> Result {
    let context = open_gpu()?;
    let stream = context.new_stream()?;
    let kernel = Spin::load(&context)?;

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    decode(&stream, &kernel)?;
    let graph = stream.end_capture(CUgraphInstantiate_flags_enum(0))?;
    let graph = graph.ok_or("nothing was captured")?;

    for _token in 0..1000 {
        graph.launch()?;
    }
    Ok(stream.synchronize()?)
}
