//! The constant description of one annotated function or scope.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Name;

/// One annotated function or scope.
pub struct Site {
    /// The `name` argument.
    name: Option<&'static str>,
    /// Gives the `type_name` of an item inside the function, to name it if it is never called.
    path: fn() -> &'static str,
    called: AtomicBool,
}

impl Site {
    /// A site that has not been called.
    #[must_use]
    pub const fn new(name: Option<&'static str>, path: fn() -> &'static str) -> Self {
        Self { name, path, called: AtomicBool::new(false) }
    }

    /// Notes that it was called, and names the instantiation whose `type_name` is given.
    pub(crate) fn called_as(&self, instance: &'static str) -> Name {
        self.called.store(true, Ordering::Relaxed);
        self.name.map_or(Name::Raw(instance), Name::Given)
    }

    pub(super) fn never_called() -> impl Iterator<Item = Name> {
        let sites = super::listing::sites().filter(|site| !site.called.load(Ordering::Relaxed));
        sites.map(|site| site.name.map_or_else(|| Name::Raw((site.path)()), Name::Given))
    }
}
