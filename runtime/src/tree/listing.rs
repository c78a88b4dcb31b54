//! The list of every [`Site`] in the program, so that those never called can be named.
//!
//! `inventory` would do this, but it expands to an `#[allow]`, which is an error in a crate that
//! forbids that lint.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::Site;

static FIRST: AtomicPtr<Listing> = AtomicPtr::new(ptr::null_mut());

/// A link of the list. It is a static, since the host's allocator may not work before `main`.
pub struct Listing {
    site: &'static Site,
    next: AtomicPtr<Listing>,
}

impl Listing {
    /// A link that is not in the list yet.
    #[must_use]
    pub const fn new(site: &'static Site) -> Self {
        Self { site, next: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Call it once.
    pub fn add(&'static self) {
        let _ = FIRST.fetch_update(Ordering::AcqRel, Ordering::Acquire, |first| {
            self.next.store(first, Ordering::Release);
            Some(ptr::from_ref(self).cast_mut())
        });
    }
}

pub(super) fn sites() -> impl Iterator<Item = &'static Site> {
    // SAFETY: a link is null, or was made from a `&'static Listing`.
    let follow = |link: &AtomicPtr<Listing>| unsafe { link.load(Ordering::Acquire).as_ref() };
    std::iter::successors(follow(&FIRST), move |listing| follow(&listing.next))
        .map(|listing| listing.site)
}
