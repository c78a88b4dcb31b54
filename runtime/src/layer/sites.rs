//! A [`Site`] for each place in the source that makes spans.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use tracing_core::Metadata;

use crate::sync::lock;
use crate::tree::{Name, Site};

/// A thread's own index of the sites, by the address of their metadata.
#[derive(Default)]
pub(super) struct Sites(FxHashMap<usize, &'static Site>);

impl Sites {
    #[inline]
    pub(super) fn of(&mut self, metadata: &'static Metadata<'static>) -> &'static Site {
        self.0.entry(std::ptr::from_ref(metadata).addr()).or_insert_with(|| shared(metadata))
    }
}

/// Threads come and go, so what is leaked is shared by all of them.
#[cold]
fn shared(metadata: &Metadata) -> &'static Site {
    static SITES: Mutex<BTreeMap<String, &'static Site>> = Mutex::new(BTreeMap::new());
    let module = metadata.module_path().unwrap_or(metadata.target());
    let name = format!("{module}::{}:{}", metadata.name(), metadata.line().unwrap_or(0));
    lock(&SITES).entry(name).or_insert_with_key(|name| {
        Box::leak(Box::new(Site::named(Name::Span(name.clone().leak()))))
    })
}
