//! An async call, from its first poll to its end.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Call, Guard, label};
use crate::probe::OpenFuture;
use crate::runtime::{enabled, with_thread};

/// The state of an async call between polls. `None` if it is not timed, or has ended.
pub struct AsyncCall(Option<OpenFuture>);

impl Call<'_> {
    /// Begins an async call. Its polls are timed by [`Timed`].
    #[must_use]
    pub fn detach(&self) -> AsyncCall {
        label::with_text(self.label, |label| {
            AsyncCall(with_thread(|thread| thread.open_future(self, label)))
        })
    }
}

impl AsyncCall {
    /// A call that is not timed.
    pub const OFF: Self = Self(None);

    /// Times each poll of `body`.
    pub fn time<F: Future>(self, body: F) -> Timed<F> {
        Timed { body, call: self }
    }

    fn end(&mut self, is_complete: bool) {
        if let Some(future) = self.0.take() {
            with_thread(|thread| thread.close_future(&future, is_complete));
        }
    }
}

impl Drop for AsyncCall {
    fn drop(&mut self) {
        self.end(false);
    }
}

/// Completes the call unless its poll is pending. A panic completes it, as it does a plain call.
struct Completion<'a> {
    call: &'a mut AsyncCall,
    is_pending: bool,
}

impl Drop for Completion<'_> {
    fn drop(&mut self) {
        if !self.is_pending {
            self.call.end(true);
        }
    }
}

pin_project_lite::pin_project! {
    /// A future whose polls are timed.
    pub struct Timed<F> {
        #[pin]
        body: F,
        call: AsyncCall,
    }
}

impl<F: Future> Future for Timed<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let mut completion = Completion { call: this.call, is_pending: false };
        let future = completion.call.0.as_mut().filter(|_| enabled());
        let _poll = Guard::new(future.and_then(|it| with_thread(|thread| thread.begin_poll(it))));
        let poll = this.body.poll(context);
        completion.is_pending = poll.is_pending();
        poll
    }
}
