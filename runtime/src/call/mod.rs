//! One timed call, from the attribute's guard to its pending sample.
//!
//! Read `enter`, `placement`, `start`, `leave`, `reading` and `post` in that order.

#![expect(
    clippy::inline_always,
    reason = "a call without GPU work costs little but its function calls"
)]

mod activity;
mod declared;
mod enter;
mod frame;
mod future;
mod label;
mod leave;
mod markers;
mod overlap;
mod placement;
mod places;
mod plan;
mod post;
#[cfg(feature = "nvtx")]
mod ranges;
mod reading;
mod start;
mod streams;
mod thread;
mod tracer;
mod watcher;

use std::fmt::Display;
use std::marker::PhantomData;

pub use declared::{StreamGuard, use_stream};
pub use future::{AsyncCall, Timed};
#[cfg(feature = "nvtx")]
pub(crate) use ranges::range_name;
pub(crate) use watcher::{Notes, captures_open};

pub use crate::process::enabled;

use self::thread::Thread;
use crate::expansion::Site;
use crate::registry::Work;
use crate::stream::StreamRef;

/// What the attribute knows about the stream.
#[derive(Clone, Copy)]
pub enum StreamChoice<'a> {
    /// Nothing.
    Unknown,
    /// The function's one stream parameter.
    Parameter(StreamRef<'a>),
    /// The `stream` argument.
    Named(StreamRef<'a>),
}

/// A call that is about to begin.
pub struct Call<'a> {
    /// The annotated function.
    pub site: &'static Site,
    /// The `type_name` of a closure in the function, which spells out `Self` and generic arguments.
    pub instance: &'static str,
    /// How many first calls are reported apart.
    pub warmup: u64,
    /// One call in this many is measured; 0 and 1 mean all.
    pub sample: u64,
    /// Where its work is expected to go.
    pub stream: StreamChoice<'a>,
    /// Splits the row.
    pub label: Option<&'a dyn Display>,
    /// Bytes that it moves.
    pub bytes: Option<f64>,
    /// Floating-point operations that it does.
    pub flops: Option<f64>,
}

impl Call<'_> {
    /// Begins the call. It ends when the guard is dropped.
    pub fn enter(&self) -> Guard {
        let serial = match self.label {
            None => Thread::with(|thread| thread.enter(self, None)),
            Some(_) => self.enter_with_label(),
        };
        serial.map_or(Guard::OFF, Guard::new)
    }

    #[inline(never)]
    fn enter_with_label(&self) -> Option<u64> {
        label::with_text(self.label, |label| Thread::with(|thread| thread.enter(self, label)))
    }

    fn work(&self) -> Work {
        Work { bytes: self.bytes, flops: self.flops }
    }
}

/// Ends a timed scope when dropped.
#[must_use = "the scope ends when this guard is dropped; bind it with `let _scope = …`"]
pub struct Guard {
    /// Names the call on its thread. Zero if there is nothing to end.
    serial: u64,
    stays_on_thread: PhantomData<*const ()>,
}

impl Guard {
    #[doc(hidden)]
    pub const OFF: Self = Self::new(0);

    const fn new(serial: u64) -> Self {
        Self { serial, stays_on_thread: PhantomData }
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        if self.serial != 0 {
            leave::end_call(self.serial);
        }
    }
}
