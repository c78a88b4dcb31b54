//! The shape of the call tree. Rows and nodes are made once and live for the process.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::{Phase, Work};
use crate::expansion::Site;
use crate::expansion::names::display_names;
use crate::limits;
use crate::settings::settings;
use crate::sync::lock;

const PAST_LIMIT: &str = "(past limit)";

static PATHS: LazyLock<Mutex<Paths>> = LazyLock::new(Mutex::default);

/// Small enough for a graph's stamp to carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(pub(crate) u16);

impl NodeId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    /// The `name` argument.
    Given(&'static str),
    /// A `type_name` that has yet to be tidied.
    Raw(&'static str),
}

impl Name {
    /// The name that it would have if no other function were like it.
    pub(super) fn tidy(self) -> String {
        match self {
            Self::Given(name) => name.to_owned(),
            Self::Raw(raw) => display_names(&[raw]).concat(),
        }
    }
}

/// One function and label.
pub(crate) struct Row {
    pub(super) name: Name,
    pub(super) label: Option<String>,
    /// Counts only as far as the warm-up.
    calls: AtomicU64,

    #[cfg(feature = "nvtx")]
    pub(crate) range_name: String,
}

impl Row {
    /// Counts a call, and says whether it is among the first `warmup` or has a caller that is.
    #[inline]
    pub(crate) fn next_phase(&self, warmup: u64, inherited: bool) -> Phase {
        let mut earlier = self.calls.load(Ordering::Relaxed);
        if earlier < warmup.max(1) {
            earlier = self.calls.fetch_add(1, Ordering::Relaxed);
        }
        Phase::new(earlier == 0, earlier < warmup, inherited)
    }

    #[inline]
    pub(crate) fn is_warm(&self, warmup: u64) -> bool {
        self.calls.load(Ordering::Relaxed) >= warmup
    }
}

/// A row, as reached through one chain of callers.
pub(crate) struct Node {
    pub(crate) id: NodeId,
    pub(crate) row: &'static Row,
    pub(crate) parent: Option<&'static Node>,
    pub(crate) warmup: u64,
    /// Async calls that have begun and not ended, on any thread.
    pub(crate) open_futures: AtomicU64,
    /// The `bytes` and `flops` of its captured calls, so long as they have all been the same.
    captured_work: Mutex<Option<Work>>,
    /// Whether captures of it get stamps. The first decides, since all must have the same shape.
    pub(crate) is_stamped: OnceLock<bool>,
    pub(super) has_unstamped_work: AtomicBool,
}

impl Node {
    /// For work that went into a graph with no stamps around it.
    pub(crate) fn note_unstamped_work(&self) {
        self.is_stamped.get_or_init(|| false);
        self.has_unstamped_work.store(settings().graphs, Ordering::Relaxed);
    }

    pub(crate) fn note_captured_work(&self, work: Work) {
        let mut known = lock(&self.captured_work);
        *known = Some(if known.is_none_or(|known| known == work) { work } else { Work::default() });
    }

    pub(crate) fn captured_work(&self) -> Work {
        lock(&self.captured_work).unwrap_or_default()
    }

    /// The node of the same row under another caller, if there is room for it.
    pub(crate) fn under(&self, caller: Option<&'static Self>) -> Option<&'static Self> {
        let mut paths = lock(&PATHS);
        let has_room = paths.nodes.len() < limits::NODES;
        paths.child(caller, self.row, self.warmup, has_room)
    }

    pub(crate) fn by_id(id: NodeId) -> Option<&'static Self> {
        lock(&PATHS).nodes.get(id.index()).copied()
    }

    pub(super) fn all() -> Vec<&'static Self> {
        lock(&PATHS).nodes.clone()
    }

    /// Whether some caller is the same row, and so already includes this node's time.
    pub(super) fn repeats_a_caller(&self) -> bool {
        std::iter::successors(self.parent, |node| node.parent)
            .any(|caller| std::ptr::eq(caller.row, self.row))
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
struct Paths {
    /// `None` for a function that the filter leaves out.
    functions: FxHashMap<Name, Option<FxHashMap<Option<String>, &'static Row>>>,
    children: FxHashMap<(Option<NodeId>, usize), &'static Node>,
    nodes: Vec<&'static Node>,
}

/// Finds or makes the node for a call. Threads remember the answer.
pub(crate) fn find_node(
    parent: Option<&'static Node>,
    site: &Site,
    instance: &'static str,
    label: Option<&str>,
    warmup: u64,
) -> Destination {
    site.mark_called();
    let name = site.name.map_or(Name::Raw(instance), Name::Given);
    let mut paths = lock(&PATHS);
    let filter = &settings().filter;
    let admitted = || (!filter.is_set() || filter.admits(&name.tidy())).then(FxHashMap::default);
    if paths.functions.entry(name).or_insert_with(admitted).is_none() {
        return Destination::Filtered;
    }
    let warmup = settings().warmup.unwrap_or(warmup);
    if let Some(node) = paths.node(parent, name, label, warmup, false) {
        return Destination::Node(node);
    }
    paths
        .node(None, name, Some(PAST_LIMIT), 0, true)
        .map_or(Destination::Filtered, Destination::PastLimit)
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
                    range_name: crate::call::range_name(&name.tidy(), label.as_deref()),
                    name,
                    label: label.clone(),
                    calls: AtomicU64::new(0),
                }));
                *rows.entry(label).or_insert(row)
            }
            None => return None,
        };
        self.child(parent, row, warmup, has_room)
    }

    fn child(
        &mut self,
        parent: Option<&'static Node>,
        row: &'static Row,
        warmup: u64,
        has_room: bool,
    ) -> Option<&'static Node> {
        if let Some(parent) = parent.filter(|parent| std::ptr::eq(parent.row, row)) {
            return Some(parent);
        }
        let key = (parent.map(|parent| parent.id), std::ptr::from_ref(row).addr());
        if let Some(&node) = self.children.get(&key) {
            return Some(node);
        }
        let id = NodeId(u16::try_from(self.nodes.len()).ok().filter(|_| has_room)?);
        let node = Box::leak(Box::new(Node {
            id,
            row,
            parent,
            warmup,
            captured_work: Mutex::default(),
            is_stamped: OnceLock::new(),
            has_unstamped_work: AtomicBool::new(false),
            open_futures: AtomicU64::new(0),
        }));
        self.nodes.push(node);
        self.children.insert(key, node);
        Some(node)
    }
}
