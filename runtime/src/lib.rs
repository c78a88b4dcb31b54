//! True GPU times for CUDA code: one attribute, and a summary at exit.

mod attribute;
mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cuda;
#[doc(hidden)]
pub mod expansion;
mod limits;
mod render;
pub mod report;
mod stream;

pub use attribute::gpu_timed;
pub use call::{Guard, StreamGuard, use_stream};
pub use report::Report;
pub use stream::{AsStream, RawStream, StreamRef};

/// Everything measured so far.
#[must_use]
pub fn report() -> Report {
    Report::default()
}

/// Forgets everything measured so far.
pub fn reset() {}
