//! Lets an async block share its function's return type without spelling it out, which
//! `impl Trait` and `!` would not allow.

use std::marker::PhantomData;

/// Stands for a return type.
pub struct Output<T>(PhantomData<fn() -> T>);

impl<T> Output<T> {
    pub const INFERRED: Self = Self(PhantomData);

    /// For the type checker only.
    #[inline]
    #[must_use]
    pub fn none(&self) -> Option<T> {
        None
    }
}
