use std::sync::Arc;

use cudarc::driver::CudaStream;
use gpu_timed::{gpu_timed, scope};

#[gpu_timed(stream = &*stream)]
fn borrowed(stream: Arc<CudaStream>) {
    drop(stream);
}

#[gpu_timed(stream = stream.as_deref())]
fn optional(stream: &mut Option<Arc<CudaStream>>) {
    *stream = None;
}

fn in_scope(stream: Arc<CudaStream>) {
    let _scope = scope!("part", stream = &*stream);
    drop(stream);
}

// No error: the call holds a clone of the `Arc`.
#[gpu_timed(stream = stream)]
fn owned(stream: Arc<CudaStream>) {
    drop(stream);
}

fn main() {}
