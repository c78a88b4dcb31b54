//! The constant description of one annotated function or scope.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Name;

/// One annotated function or scope.
pub struct Site {
    /// Unless it is named after its function.
    name: Option<Name>,
    /// Gives the `type_name` of an item inside the function, to name it if it is never called.
    path: fn() -> &'static str,
    called: AtomicBool,
}

impl Site {
    /// A site that has not been called.
    #[must_use]
    pub const fn new(name: Option<&'static str>, path: fn() -> &'static str) -> Self {
        let name = match name {
            Some(name) => Some(Name::Given(name)),
            None => None,
        };
        Self { name, path, called: AtomicBool::new(false) }
    }

    /// A site that no macro made.
    #[cfg(feature = "tracing")]
    pub(crate) fn named(name: Name) -> Self {
        Self { name: Some(name), ..Self::new(None, || "") }
    }

    /// Notes that it was called, and names the instantiation whose `type_name` is given.
    pub(crate) fn called_as(&self, instance: &'static str) -> Name {
        self.called.store(true, Ordering::Relaxed);
        self.name.unwrap_or(Name::Raw(instance))
    }

    pub(super) fn never_called() -> impl Iterator<Item = Name> {
        let sites = super::listing::sites().filter(|site| !site.called.load(Ordering::Relaxed));
        sites.map(|site| site.name.unwrap_or_else(|| Name::Raw((site.path)())))
    }
}
