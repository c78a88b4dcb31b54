//! A thread's own index of the call tree, so that finding a call's node takes no lock.

use std::ops::{Index, IndexMut};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Call;
use super::plan::Plan;
use crate::collect::{Counters, Outbox};
use crate::registry::{Destination, Node, NodeId, find_node};
use crate::sync::lock;

/// What ended threads learnt, so that a thread for each request does not start afresh each time.
static HANDED_ON: Mutex<FxHashMap<NodeId, Plan>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// A node, with what this thread has learnt about it.
pub(super) struct Place {
    pub(super) node: &'static Node,
    pub(super) counters: Arc<Counters>,
    pub(super) plan: Plan,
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
type Key = (usize, usize, u32);

#[inline]
fn key_of(caller: Option<&Node>, call: &Call) -> Key {
    let caller = caller.map_or(u32::MAX, |caller| caller.id.0.into());
    (std::ptr::from_ref(call.site).addr(), call.instance.as_ptr().addr(), caller)
}

#[derive(Default)]
pub(super) struct Places {
    all: Vec<Place>,
    recent: Recent,
    by_node: FxHashMap<NodeId, PlaceId>,
    unlabelled: FxHashMap<Key, Found>,
    labelled: FxHashMap<Key, FxHashMap<Box<str>, PlaceId>>,
}

/// The last answer for each of some unlabelled keys, which is quicker to check than a hash map.
struct Recent([(Key, Found); Self::SLOTS]);

impl Recent {
    const SLOTS: usize = 64;

    #[inline]
    fn slot(&mut self, (site, instance, caller): Key) -> &mut (Key, Found) {
        &mut self.0[(site >> 3 ^ instance ^ caller as usize) % Self::SLOTS]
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
        outbox: &Outbox,
        caller: Option<&'static Node>,
        call: &Call,
        label: Option<&str>,
    ) -> Found {
        let key = key_of(caller, call);
        match *self.recent.slot(key) {
            (known, found) if known == key && label.is_none() => found,
            _ => self.look_up(outbox, caller, call, label),
        }
    }

    #[inline(never)]
    fn look_up(
        &mut self,
        outbox: &Outbox,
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
            let destination = find_node(caller, call.site, call.instance, label, call.warmup);
            self.learn(outbox, key, destination, label)
        });
        if label.is_none() {
            *self.recent.slot(key) = (key, found);
        }
        found
    }

    #[cold]
    fn learn(
        &mut self,
        outbox: &Outbox,
        key: Key,
        destination: Destination,
        label: Option<&str>,
    ) -> Found {
        let found = match destination {
            Destination::Node(node) => Found::Place(self.of(outbox, node)),
            Destination::PastLimit(node) => Found::PastLimit(self.of(outbox, node)),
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

    pub(super) fn hand_on(&self) {
        lock(&HANDED_ON)
            .extend(self.all.iter().map(|place| (place.node.id, place.plan.handed_on())));
    }

    pub(super) fn of(&mut self, outbox: &Outbox, node: &'static Node) -> PlaceId {
        *self.by_node.entry(node.id).or_insert_with(|| {
            self.all.push(Place {
                node,
                counters: outbox.counters_for(node.id),
                plan: lock(&HANDED_ON).get(&node.id).cloned().unwrap_or_default(),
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
