//! The constant description of one annotated function or scope.

use std::sync::atomic::{AtomicBool, Ordering};

/// One annotated function or scope.
pub struct Site {
    /// The `name` argument.
    pub(crate) name: Option<&'static str>,
    /// Gives the `type_name` of an item inside the function, to name it if it is never called.
    pub(crate) path: fn() -> &'static str,
    called: AtomicBool,
}

impl Site {
    #[must_use]
    pub const fn new(name: Option<&'static str>, path: fn() -> &'static str) -> Self {
        Self { name, path, called: AtomicBool::new(false) }
    }

    pub(crate) fn mark_called(&self) {
        self.called.store(true, Ordering::Relaxed);
    }

    pub(crate) fn never_called() -> impl Iterator<Item = &'static Self> {
        super::listing::sites().filter(|site| !site.called.load(Ordering::Relaxed))
    }
}
