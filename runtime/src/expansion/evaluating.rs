//! Decides whether a call is timed at all.

use std::cell::Cell;
use std::marker::PhantomData;

use super::{AsyncCall, Guard};
use crate::runtime::enabled;

thread_local! {
    static EVALUATING: Cell<bool> = const { Cell::new(false) };
}

/// Lives while a call's arguments are evaluated and the call begins.
///
/// Calls made meanwhile are ours and not the program's, so they are not timed. Otherwise
/// `stream = self.stream()` on the `impl` that defines `stream` would recurse for ever.
pub struct Evaluating(PhantomData<*const ()>);

impl Evaluating {
    /// `None` if this call is not to be timed.
    #[inline]
    #[must_use]
    pub fn begin() -> Option<Self> {
        (enabled() && !EVALUATING.replace(true)).then(|| Self(PhantomData))
    }
}

impl Drop for Evaluating {
    #[inline]
    fn drop(&mut self) {
        EVALUATING.set(false);
    }
}

/// What stands in for a guard when the call is not timed.
pub trait Untimed {
    const UNTIMED: Self;
}

impl Untimed for Guard {
    const UNTIMED: Self = Self::OFF;
}

impl Untimed for AsyncCall {
    const UNTIMED: Self = Self::OFF;
}
