//! What the macros expand to. Not public API.

pub(crate) mod declare;
mod evaluating;
mod future;
pub(crate) mod guard;
mod label;
mod listing;
mod numbers;
mod output;
pub(crate) mod parent;
mod stream_types;

pub use evaluating::{Evaluating, Untimed};
pub use future::{AsyncCall, Timed};
pub use gpu_timed_macros::{gpu_timed_inherited, scope, verbatim};
pub use guard::Guard;
pub use numbers::{amount, count};
pub use output::Output;
pub use stream_types::{Probe, named_stream, sole_stream};

pub use crate::__list_site as list_site;
pub use crate::probe::{Call, StreamChoice};
pub use crate::tree::{Listing, Site};

/// Imported by an annotated `mod`, so that its items can say `#[gpu_timed(skip)]`.
pub mod attribute {
    pub use gpu_timed_macros::gpu_timed;
}

/// A call with no arguments. `_inside` is a closure that is written in the timed function.
#[inline]
pub fn plain_call<'a, F>(site: &'static Site, _inside: F) -> Call<'a> {
    Call {
        site,
        instance: std::any::type_name::<F>(),
        warmup: 0,
        sample: 0,
        stream: StreamChoice::Unknown,
        label: None,
        bytes: None,
        flops: None,
    }
}
