//! The shape of the call tree. Rows and nodes are made once and live for the process.

mod listing;
mod names;
mod phase;
mod site;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

pub use listing::Listing;
pub(crate) use names::{Name, Names};
pub(crate) use phase::Phase;
pub use site::Site;

use crate::limits;
use crate::sync::lock;

const EXACT_CALLS: u64 = 20;
const PAST_LIMIT: &str = "(past limit)";

/// One function and label.
pub(crate) struct Row {
    pub(crate) name: Name,
    pub(crate) label: Option<String>,
    warmup: u64,
    /// Counts only as far as the warm-up.
    calls: AtomicU64,
    /// Calls past warm-up, as far as [`EXACT_CALLS`].
    steady_calls: AtomicU64,
    /// NVTX takes C strings, so it has no NUL.
    #[cfg(feature = "nvtx")]
    pub(crate) range_name: String,
}

impl Row {
    /// Counts a call, and says whether it is among the first `warmup` or has a caller that is.
    #[inline]
    pub(crate) fn next_phase(&self, inherited: bool) -> Phase {
        let mut earlier = self.calls.load(Ordering::Relaxed);
        if earlier < self.warmup.max(1) {
            earlier = self.calls.fetch_add(1, Ordering::Relaxed);
        }
        let phase =
            Phase { is_first: earlier == 0, is_own_warmup: earlier < self.warmup, inherited };
        if !phase.is_warmup() && self.is_new() {
            self.steady_calls.fetch_add(1, Ordering::Relaxed);
        }
        phase
    }

    /// Whether it has had so few calls that the budget must not pass over any.
    #[inline]
    pub(crate) fn is_new(&self) -> bool {
        self.steady_calls.load(Ordering::Relaxed) < EXACT_CALLS
    }

    #[inline]
    pub(crate) fn is_warm(&self) -> bool {
        self.calls.load(Ordering::Relaxed) >= self.warmup
    }

    /// Tells it from every other row.
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// A row, as reached through one chain of callers.
pub(crate) struct Node {
    /// Its place in [`Tree::nodes`].
    pub(crate) index: usize,
    pub(crate) row: &'static Row,
    pub(crate) parent: Option<&'static Node>,
}

impl Node {
    /// Itself, then each caller.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |node| node.parent)
    }

    /// Whether some caller is the same row, and so already includes this node's time.
    pub(crate) fn repeats_a_caller(&self) -> bool {
        self.chain().skip(1).any(|caller| std::ptr::eq(caller.row, self.row))
    }
}

/// Where a call is filed.
#[derive(Clone, Copy)]
pub(crate) enum Destination {
    Node(&'static Node),
    /// There is no room for its row or path, so it is only counted, in this node.
    PastLimit(&'static Node),
    Filtered,
}

#[derive(Default)]
pub(crate) struct Tree(Mutex<Paths>);

#[derive(Default)]
struct Paths {
    /// `None` for a function that the filter leaves out.
    functions: FxHashMap<Name, Option<FxHashMap<Option<String>, &'static Row>>>,
    /// By the caller's index and the row's address.
    children: FxHashMap<(Option<usize>, usize), &'static Node>,
    nodes: Vec<&'static Node>,
}

impl Tree {
    /// Finds or makes the node for a call. `admits` is asked once for each function.
    pub(crate) fn find(
        &self,
        caller: Option<&'static Node>,
        (name, label): (Name, Option<&str>),
        warmup: u64,
        admits: impl FnOnce() -> bool,
    ) -> Destination {
        let mut paths = lock(&self.0);
        if paths
            .functions
            .entry(name)
            .or_insert_with(|| admits().then(FxHashMap::default))
            .is_none()
        {
            return Destination::Filtered;
        }
        if let Some(node) = paths.node(caller, name, label, warmup, false) {
            return Destination::Node(node);
        }
        let past_limit = paths.node(None, name, Some(PAST_LIMIT), 0, true);
        past_limit.map_or(Destination::Filtered, Destination::PastLimit)
    }

    /// The node of `node`'s row under another caller, or `node` itself if there is no room.
    pub(crate) fn graft(
        &self,
        node: &'static Node,
        caller: Option<&'static Node>,
    ) -> &'static Node {
        let mut paths = lock(&self.0);
        let has_room = paths.nodes.len() < limits::NODES;
        paths.child(caller, node.row, has_room).unwrap_or(node)
    }

    /// Each comes after its parent.
    pub(crate) fn nodes(&self) -> Vec<&'static Node> {
        lock(&self.0).nodes.clone()
    }
}

impl Paths {
    /// With `past_limit`, the limits give way. There is one such node per function at most.
    fn node(
        &mut self,
        parent: Option<&'static Node>,
        name: Name,
        label: Option<&str>,
        warmup: u64,
        past_limit: bool,
    ) -> Option<&'static Node> {
        let has_room = past_limit || self.nodes.len() < limits::NODES;
        let rows = self.functions.get_mut(&name)?.as_mut()?;
        let label = label.map(str::to_owned);
        let row = match rows.get(&label) {
            Some(&row) => row,
            None if past_limit || (has_room && rows.len() < limits::LABELS) => {
                let row = Box::leak(Box::new(Row {
                    #[cfg(feature = "nvtx")]
                    range_name: (label
                        .iter()
                        .fold(name.tidy(), |name, label| format!("{name} [{label}]")))
                    .replace('\0', " "),
                    name,
                    label: label.clone(),
                    warmup,
                    calls: AtomicU64::new(0),
                    steady_calls: AtomicU64::new(0),
                }));
                *rows.entry(label).or_insert(row)
            }
            None => return None,
        };
        self.child(parent, row, has_room)
    }

    fn child(
        &mut self,
        parent: Option<&'static Node>,
        row: &'static Row,
        has_room: bool,
    ) -> Option<&'static Node> {
        if let Some(parent) = parent.filter(|parent| std::ptr::eq(parent.row, row)) {
            return Some(parent);
        }
        let key = (parent.map(|parent| parent.index), row.address());
        if let Some(&node) = self.children.get(&key) {
            return Some(node);
        }
        // Calls on helper threads can nest deeper than any one thread's.
        if !has_room || parent.is_some_and(|parent| parent.chain().count() >= 2 * limits::DEPTH) {
            return None;
        }
        let node = Box::leak(Box::new(Node { index: self.nodes.len(), row, parent }));
        self.nodes.push(node);
        self.children.insert(key, node);
        Some(node)
    }
}
