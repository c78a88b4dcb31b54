//! Locking that cannot panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A timed call must not panic, even if another thread did while it held the lock.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
