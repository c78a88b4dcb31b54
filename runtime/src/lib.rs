//! True GPU times for CUDA code: one attribute, and a summary at exit.
//!
//! ```
//! use gpu_timed::gpu_timed;
//!
//! #[gpu_timed(warmup = 5)]
//! fn forward() {
//!     // Launch kernels as before: through cudarc, candle, cuBLAS or C++.
//! }
//!
//! for _ in 0..100 {
//!     forward();
//! }
//! ```
//!
//! There is nothing to set up. [`gpu_timed`] records CUDA events around the body, on the stream that
//! the function uses, and they are read later without waiting for the GPU. With no GPU, the summary
//! shows host times.
//!
//! - [`scope!`] times part of a function.
//! - [`AsStream`], [`RawStream`] and [`use_stream`] name the stream where launches cannot be watched.
//! - [`report()`] gives the figures so far, and [`reset`] forgets them.
//! - `GPU_TIMED_OUTPUT=run.json,run.html` also writes files, and `GPU_TIMED=off` turns everything off.

mod attribute;
mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod clock;
mod collect;
mod cuda;
#[doc(hidden)]
pub mod expansion;
mod limits;
mod os;
mod process;
mod registry;
mod render;
pub mod report;
mod settings;
mod stream;
mod sync;

pub use attribute::gpu_timed;
pub use call::{Guard, StreamGuard, use_stream};
pub use collect::{report, reset};
pub use report::Report;
pub use stream::{AsStream, RawStream, StreamRef};
