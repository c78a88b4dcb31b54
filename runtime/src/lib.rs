//! True GPU times for CUDA code: one attribute, and a summary at exit.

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
