use gpu_timed::{RawStream, gpu_timed};

#[gpu_timed(stream = RawStream::LEGACY)]
pub fn step() {}
