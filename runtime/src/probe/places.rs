//! A thread's own index of the call tree, so that finding a call's node takes no lock.

use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustc_hash::FxHashMap;

use super::Call;
use super::plan::Plan;
use super::sampler::Sampler;
use crate::os::KeepErrno;
use crate::settings::settings;
use crate::tree::{Destination, Node, Tree};

/// A node, with what this thread has learnt about it.
pub(super) struct Place {
    pub(super) node: &'static Node,
    pub(super) plan: Plan,
    pub(super) sampler: Sampler,
    /// Its calls that sampling has passed over, once there is one. Only this thread writes it.
    pub(super) skipped: Option<Arc<AtomicU64>>,
}

#[derive(Clone, Copy)]
pub(super) struct PlaceId(u32);

/// As [`Destination`].
#[derive(Clone, Copy)]
pub(super) enum Found {
    Place(PlaceId),
    PastLimit(PlaceId),
    Filtered,
}

/// The addresses of the site and of the instance's name, and the caller's node.
type Key = (usize, usize, usize);

#[inline]
fn key_of(caller: Option<&Node>, call: &Call) -> Key {
    let caller = caller.map_or(usize::MAX, |caller| caller.index);
    (std::ptr::from_ref(call.site).addr(), call.instance.as_ptr().addr(), caller)
}

#[derive(Default)]
pub(super) struct Places {
    all: Vec<Place>,
    recent: Recent,
    by_node: FxHashMap<usize, PlaceId>,
    unlabelled: FxHashMap<Key, Found>,
    labelled: FxHashMap<Key, FxHashMap<Box<str>, PlaceId>>,
}

/// The last answer for each of some unlabelled keys, which is quicker to check than a hash map.
struct Recent([(Key, Found); Self::SLOTS]);

impl Recent {
    const SLOTS: usize = 64;

    #[inline]
    fn slot(&mut self, (site, instance, caller): Key) -> &mut (Key, Found) {
        &mut self.0[(site >> 3 ^ instance ^ caller) % Self::SLOTS]
    }
}

impl Default for Recent {
    fn default() -> Self {
        Self([((0, 0, 0), Found::Filtered); Self::SLOTS])
    }
}

impl Places {
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        tree: &Tree,
        caller: Option<&'static Node>,
        call: &Call,
        label: Option<&str>,
    ) -> Found {
        let key = key_of(caller, call);
        match *self.recent.slot(key) {
            (known, found) if known == key && label.is_none() => found,
            _ => self.look_up(tree, caller, call, label),
        }
    }

    #[inline(never)]
    fn look_up(
        &mut self,
        tree: &Tree,
        caller: Option<&'static Node>,
        call: &Call,
        label: Option<&str>,
    ) -> Found {
        let key = key_of(caller, call);
        let by_label = label.and_then(|label| self.labelled.get(&key)?.get(label));
        let known = by_label
            .map(|&place| Found::Place(place))
            .or_else(|| self.unlabelled.get(&key).copied());
        let found = known.unwrap_or_else(|| {
            let _errno = KeepErrno::new();
            let (name, settings) = (call.site.called_as(call.instance), settings());
            let admits = || !settings.filter.is_set() || settings.filter.admits(&name.tidy());
            let warmup = settings.warmup.unwrap_or(call.warmup);
            self.learn(key, tree.find(caller, (name, label), warmup, admits), label)
        });
        if label.is_none() {
            *self.recent.slot(key) = (key, found);
        }
        found
    }

    #[cold]
    fn learn(&mut self, key: Key, destination: Destination, label: Option<&str>) -> Found {
        let found = match destination {
            Destination::Node(node) => Found::Place(self.of(node)),
            Destination::PastLimit(node) => Found::PastLimit(self.of(node)),
            Destination::Filtered => Found::Filtered,
        };
        match (label, found) {
            (Some(label), Found::Place(place)) => {
                self.labelled.entry(key).or_default().insert(label.into(), place);
            }
            // There may be any number of such labels.
            (Some(_), Found::PastLimit(_)) => {}
            (None, _) | (_, Found::Filtered) => _ = self.unlabelled.insert(key, found),
        }
        found
    }

    pub(super) fn of(&mut self, node: &'static Node) -> PlaceId {
        *self.by_node.entry(node.index).or_insert_with(|| {
            self.all.push(Place {
                node,
                plan: Plan::default(),
                sampler: Sampler::default(),
                skipped: None,
            });
            PlaceId(self.all.len() as u32 - 1)
        })
    }
}

impl Index<PlaceId> for Places {
    type Output = Place;

    #[inline]
    fn index(&self, place: PlaceId) -> &Place {
        &self.all[place.0 as usize]
    }
}

impl IndexMut<PlaceId> for Places {
    #[inline]
    fn index_mut(&mut self, place: PlaceId) -> &mut Place {
        &mut self.all[place.0 as usize]
    }
}
