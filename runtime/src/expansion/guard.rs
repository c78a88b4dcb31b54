//! A plain call, from its beginning to the drop of its guard.

use std::marker::PhantomData;

use super::{Call, label};
use crate::log::CallId;
use crate::runtime::with_thread;

impl Call<'_> {
    /// Begins the call. It ends when the guard is dropped.
    pub fn enter(&self) -> Guard {
        Guard::new(match self.label {
            None => with_thread(|thread| thread.enter(self, None)),
            Some(_) => self.enter_with_label(),
        })
    }

    #[inline(never)]
    fn enter_with_label(&self) -> Option<CallId> {
        label::with_text(self.label, |label| with_thread(|thread| thread.enter(self, label)))
    }
}

/// Ends a timed scope when dropped.
#[must_use = "the scope ends when this guard is dropped; bind it with `let _scope = …`"]
pub struct Guard {
    /// Zero if there is nothing to end.
    id: CallId,
    stays_on_thread: PhantomData<*const ()>,
}

impl Guard {
    #[doc(hidden)]
    pub const OFF: Self = Self { id: CallId(0), stays_on_thread: PhantomData };

    #[inline]
    pub(super) fn new(id: Option<CallId>) -> Self {
        Self { id: id.unwrap_or(CallId(0)), stays_on_thread: PhantomData }
    }

    /// Ends a call whose real end was missed, so that it is counted and has no time.
    #[cfg(feature = "tracing")]
    pub(crate) fn abandon(self) {
        with_thread(|thread| thread.abandon(self.id));
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        if self.id != CallId(0) {
            end(self.id);
        }
    }
}

fn end(id: CallId) {
    if with_thread(|thread| thread.leave(id)) == Some(true) {
        end_declaration(id);
    }
}

#[inline(never)]
fn end_declaration(id: CallId) {
    // The stream that comes back is dropped here, where its destruction is watched as the host's.
    with_thread(|thread| thread.end_declaration(id));
}
