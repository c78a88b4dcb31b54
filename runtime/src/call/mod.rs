//! One timed call, from the attribute's guard to its pending sample.

use std::fmt::Display;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::expansion::Site;
use crate::stream::{AsStream, StreamRef};

/// Whether calls are timed. When not, the attribute's arguments are not evaluated.
#[inline]
#[must_use]
pub fn enabled() -> bool {
    true
}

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
    pub site: &'static Site,
    /// The `type_name` of a closure in the function, which spells out `Self` and generic arguments.
    pub instance: &'static str,
    pub warmup: u64,
    /// One call in this many is measured; 0 and 1 mean all.
    pub sample: u64,
    pub stream: StreamChoice<'a>,
    pub label: Option<&'a dyn Display>,
    pub bytes: Option<f64>,
    pub flops: Option<f64>,
}

impl Call<'_> {
    /// Begins the call. It ends when the guard is dropped.
    #[must_use]
    pub fn enter(&self) -> Guard {
        Guard::OFF
    }

    /// Takes what an async call needs to keep. Its polls are timed by [`Timed`].
    #[must_use]
    pub fn detach(&self) -> AsyncCall {
        AsyncCall::OFF
    }
}

/// Ends a timed call when dropped.
#[must_use = "the scope ends when this guard is dropped; bind it with `let _scope = …`"]
pub struct Guard(PhantomData<*const ()>);

impl Guard {
    #[doc(hidden)]
    pub const OFF: Self = Self(PhantomData);
}

impl Drop for Guard {
    fn drop(&mut self) {}
}

/// The state of an async call between polls.
pub struct AsyncCall(());

impl AsyncCall {
    pub const OFF: Self = Self(());

    /// Times each poll of `body`.
    pub fn time<F: Future>(self, body: F) -> Timed<F> {
        Timed(Box::pin(body))
    }
}

/// A future whose polls are timed.
pub struct Timed<F>(Pin<Box<F>>);

impl<F: Future> Future for Timed<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().poll(context)
    }
}

/// Declares this thread's stream until it is dropped.
pub struct StreamGuard<S: ?Sized>(PhantomData<*const S>);

/// Declares the stream for timed calls on this thread.
pub fn use_stream<S: AsStream + ?Sized>(_stream: &S) -> StreamGuard<S> {
    StreamGuard(PhantomData)
}
