//! Finds streams by type.
//!
//! Method lookup tries a [`Probe`]'s own methods, and goes on through `Deref` to those of
//! [`Fallback`] if their bounds do not hold. The odd method names keep users' traits out of it.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{AsyncCall, StreamChoice, Untimed};
use crate::stream::{AsStream, StreamRef};

/// A value that may be a stream.
pub struct Probe<'a, T: ?Sized>(pub &'a T);

impl<'a, T: AsStream + ?Sized> Probe<'a, T> {
    #[inline]
    #[must_use]
    pub fn gpu_timed_stream(&self) -> Option<StreamRef<'a>> {
        self.0.as_stream()
    }
}

impl<T: Unowned> Probe<'_, T> {
    #[inline]
    pub fn gpu_timed_tie<C>(&self, call: C) -> Tied<C, T::Borrow> {
        Tied { call, borrow: Untimed::UNTIMED }
    }

    /// For the stream of a call that is [`Tied`] to it.
    #[inline]
    #[must_use]
    pub fn gpu_timed_name<'s>(&self, stream: StreamRef<'s>) -> StreamChoice<'s> {
        StreamChoice::Named(stream.lasting_for_call())
    }
}

impl<T: ?Sized> Deref for Probe<'_, T> {
    type Target = Fallback;

    #[inline]
    fn deref(&self) -> &Fallback {
        &Fallback
    }
}

/// The answers for every other type.
pub struct Fallback;

#[allow(clippy::unused_self, reason = "found by method lookup")]
impl Fallback {
    #[inline]
    #[must_use]
    pub fn gpu_timed_stream(&self) -> Option<StreamRef<'static>> {
        None
    }

    #[inline]
    pub fn gpu_timed_tie<C>(&self, call: C) -> C {
        call
    }

    #[inline]
    #[must_use]
    pub fn gpu_timed_name<'s>(&self, stream: StreamRef<'s>) -> StreamChoice<'s> {
        StreamChoice::Named(stream)
    }
}

/// The stream that the parameters agree on.
#[inline]
#[must_use]
pub fn sole_stream<'a>(parameters: &[Option<StreamRef<'a>>]) -> StreamChoice<'a> {
    let mut streams = parameters.iter().flatten();
    match streams.next() {
        Some(&first) if streams.all(|other| other.address == first.address) => {
            StreamChoice::Parameter(first.lasting_for_call())
        }
        _ => StreamChoice::Unknown,
    }
}

/// The stream that the `stream` argument gives.
#[inline]
pub fn named_stream<T: AsStream + ?Sized>(value: &T) -> Option<StreamRef<'_>> {
    value.as_stream()
}

/// A stream that only a borrow keeps alive: there is no `Arc` for the call to clone.
pub trait Unowned {
    type Borrow: Untimed;
}

#[cfg(feature = "cudarc")]
impl<'a> Unowned for &'a cudarc::driver::CudaStream {
    type Borrow = StreamBorrow<'a>;
}

impl<T: Unowned> Unowned for Option<T> {
    type Borrow = T::Borrow;
}

impl<T: Unowned> Unowned for &T {
    type Borrow = T::Borrow;
}

/// Makes it a borrow error to drop the stream first.
#[cfg_attr(not(feature = "cudarc"), allow(dead_code, reason = "only cudarc lends streams"))]
pub struct StreamBorrow<'a>(PhantomData<&'a ()>);

impl Drop for StreamBorrow<'_> {
    // Having a destructor is what keeps the borrow alive to the end of the scope.
    #[inline]
    fn drop(&mut self) {}
}

impl Untimed for StreamBorrow<'_> {
    const UNTIMED: Self = Self(PhantomData);
}

/// A call that must end before its stream's borrow does.
#[must_use = "the scope ends when this guard is dropped; bind it with `let _scope = …`"]
pub struct Tied<C, B> {
    call: C,
    borrow: B,
}

impl<C: Untimed, B: Untimed> Untimed for Tied<C, B> {
    const UNTIMED: Self = Self { call: C::UNTIMED, borrow: B::UNTIMED };
}

impl<B> Tied<AsyncCall, B> {
    /// Times each poll of `body`.
    pub async fn time<F: Future>(self, body: F) -> F::Output {
        let _borrow = self.borrow;
        self.call.time(body).await
    }
}
