//! `current` and `Parent`.

use std::fmt;
use std::sync::Arc;

use super::Guard;
use crate::probe::{SharedCall, Thread};
use crate::runtime::{enabled, with_thread};

/// A timed call that other threads can work for. [`current`] gives one.
///
/// The call's GPU time is final once it has returned, and every clone of this and every guard from
/// [`enter`](Self::enter) has been dropped.
#[derive(Clone, Default)]
pub struct Parent(Option<Arc<Share>>);

struct Share(SharedCall);

impl Drop for Share {
    fn drop(&mut self) {
        with_thread(|thread| thread.unshare(&self.0));
    }
}

/// The innermost timed call that is open on this thread. With none, the [`Parent`] does nothing.
///
/// A thread that a call waits for usually needs no `Parent`. Use one when the summary marks a row as
/// a lower bound, or when the call does not wait.
///
/// ```
/// #[gpu_timed::gpu_timed]
/// fn step() {
///     let parent = gpu_timed::current();
///     std::thread::spawn(move || {
///         let _for_step = parent.enter();
///         // Launches and timed calls here belong to `step`.
///     });
/// }
/// # step();
/// ```
#[must_use]
pub fn current() -> Parent {
    let call = (!cfg!(feature = "off") && enabled()).then(|| with_thread(Thread::share)?).flatten();
    Parent(call.map(|call| Arc::new(Share(call))))
}

impl Parent {
    /// Until the guard is dropped, this thread's launches and timed calls belong to the call.
    pub fn enter(&self) -> Guard {
        Guard::new(self.0.as_ref().and_then(|share| with_thread(|thread| thread.help(&share.0))))
    }
}

impl fmt::Debug for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parent").finish_non_exhaustive()
    }
}
