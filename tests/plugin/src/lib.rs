//! A shared library with its own copy of gpu-timed, for scenarios to load and unload.

use gpu_timed::{RawStream, gpu_timed};

/// Times `work`, which queues on the legacy stream.
#[gpu_timed(stream = RawStream::LEGACY)]
#[unsafe(no_mangle)]
pub extern "C" fn plugin_step(work: extern "C" fn()) {
    work();
}
