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
//! There is nothing to set up. [`gpu_timed`] times the body by CUDA events or kernel records, on the
//! streams that it uses, and never waits for the GPU. With no GPU, the summary
//! shows host times.
//!
//! - [`scope!`] times part of a function.
//! - `layer()`, with feature `tracing`, times the spans of code that you cannot annotate.
//! - [`current`] hands a call to the threads that work for it.
//! - [`AsStream`], [`RawStream`] and [`use_stream`] name the stream where launches cannot be watched.
//! - [`report()`] gives the figures so far, and [`reset`] forgets them.
//! - `GPU_TIMED_OUTPUT=run.json,run.html` also writes files, and `GPU_TIMED=off` turns everything off.

#![cfg_attr(feature = "off", allow(dead_code, unused_imports, reason = "nothing runs at load"))]

mod attribute;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod clock;
mod cuda;
#[doc(hidden)]
pub mod expansion;
#[cfg(feature = "tracing")]
mod layer;
mod ledger;
mod limits;
mod log;
mod os;
mod probe;
mod render;
pub mod report;
mod runtime;
mod settings;
mod stream;
mod sync;
mod tree;

pub use attribute::gpu_timed;
pub use expansion::declare::{StreamGuard, use_stream};
pub use expansion::guard::Guard;
pub use expansion::parent::{Parent, current};
#[cfg(feature = "tracing")]
pub use layer::layer;
pub use report::Report;
pub use runtime::{report, reset};
pub use stream::{AsStream, RawStream, StreamRef};
