//! Follows each node of the host's graphs back to the timed call that captured it, through clones,
//! child graphs and updates. It only listens: the graphs are never touched.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::sampler::Sampler;
use crate::cuda::{GraphHandle, NodeHandle};
use crate::log::{Amounts, CapturedCall, Executable, ExecutableNode, NodeKind};
use crate::tree::Node;

/// A timed call that ran while a capture was open.
pub(super) struct Captured {
    node: &'static Node,
    amounts: Amounts,
    caller: Option<Arc<Self>>,
    is_open: AtomicBool,
    /// It began another capture, where the rest of its work went.
    is_split: AtomicBool,
    /// How many nodes it and the calls inside it have added.
    nodes: AtomicU32,
}

impl Captured {
    pub(super) fn new(
        node: &'static Node,
        amounts: Amounts,
        caller: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let (is_split, nodes) = Default::default();
        Arc::new(Self { node, amounts, caller, is_open: AtomicBool::new(true), is_split, nodes })
    }

    pub(super) fn close(&self) {
        self.is_open.store(false, Relaxed);
    }

    pub(super) fn split(&self) {
        self.is_split.store(true, Relaxed);
        self.close();
    }

    fn chain(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |call| call.caller.as_ref())
    }
}

/// How a node came to be.
pub(super) enum Origin {
    /// A launch in this call, or in none that is part of the graph.
    Captured(Option<Arc<Captured>>),
    /// A launch from a thread with no open call, which works for the one that is capturing.
    Helper,
    Added(NodeKind),
}

/// What a node and all its clones have in common.
#[derive(Clone, Default)]
struct Source {
    /// Tells it from other nodes of the same call.
    serial: u64,
    call: Option<Arc<Captured>>,
    kind: NodeKind,
}

#[derive(Clone, Default)]
struct GraphNode {
    /// Its graph, and its place in the order of creation. `None` until it is announced.
    place: Option<(GraphHandle, u32)>,
    /// A hash of the places of the nodes that it depends on.
    dependencies: u64,
    source: Source,
}

impl GraphNode {
    fn shape(&self) -> (Option<u32>, u64) {
        (self.place.map(|(_, index)| index), self.dependencies)
    }
}

/// A node that an instantiation has made.
pub(super) struct ClonedNode {
    handle: NodeHandle,
    /// What records may call it.
    ids: [u64; 2],
    original: GraphNode,
}

#[derive(Default)]
pub(super) struct Graphs {
    nodes: FxHashMap<NodeHandle, GraphNode>,
    in_order: BTreeMap<(GraphHandle, u32), NodeHandle>,
    executables: FxHashMap<GraphHandle, (Vec<ClonedNode>, Arc<Executable>)>,
    samplers: FxHashMap<GraphHandle, Sampler>,
    last_serial: u64,
}

impl Graphs {
    fn nodes_of(&self, graph: GraphHandle) -> impl DoubleEndedIterator<Item = &GraphNode> {
        let handles = self.in_order.range((graph, 0)..=(graph, u32::MAX));
        handles.filter_map(|(_, handle)| self.nodes.get(handle))
    }

    pub(super) fn add(&mut self, graph: GraphHandle, handle: NodeHandle, origin: Origin) {
        let last = self.nodes_of(graph).next_back();
        let place = (graph, last.and_then(|last| last.place).map_or(0, |(_, index)| index + 1));
        let (call, kind) = match origin {
            Origin::Captured(call) => (call, NodeKind::Work),
            Origin::Helper => {
                let mut work =
                    self.nodes_of(graph).rev().filter(|it| it.source.kind == NodeKind::Work);
                let callers =
                    work.next().and_then(|last| last.source.call.as_ref()).map(Captured::chain);
                let open = callers.into_iter().flatten().find(|call| call.is_open.load(Relaxed));
                (open.cloned(), NodeKind::Work)
            }
            Origin::Added(kind) => (None, kind),
        };
        for call in call.iter().flat_map(Captured::chain) {
            call.nodes.fetch_add(1, Relaxed);
        }
        self.last_serial += 1;
        let node = self.nodes.entry(handle).or_default();
        node.source = Source { serial: self.last_serial, call, kind };
        if let Some(stale) = node.place.replace(place) {
            self.in_order.remove(&stale);
        }
        self.in_order.insert(place, handle);
    }

    pub(super) fn note_dependency(&mut self, handle: NodeHandle, on: NodeHandle) {
        let on = self.nodes.get(&on).and_then(|on| on.place).map_or(0, |(_, index)| index + 1);
        let hash = &mut self.nodes.entry(handle).or_default().dependencies;
        *hash = (*hash ^ u64::from(on)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    }

    pub(super) fn note_clone(
        &mut self,
        handle: NodeHandle,
        id: u64,
        original: NodeHandle,
    ) -> ClonedNode {
        // One from before watching began may be anything.
        let unknown = Source { kind: NodeKind::Work, ..Source::default() };
        let original = (self.nodes.get(&original).cloned())
            .unwrap_or(GraphNode { source: unknown, ..GraphNode::default() });
        self.nodes.entry(handle).or_default().source = original.source.clone();
        ClonedNode { handle, ids: [id; 2], original }
    }

    pub(super) fn remove(&mut self, handle: NodeHandle) {
        if let Some(place) = self.nodes.remove(&handle).and_then(|node| node.place) {
            self.in_order.remove(&place);
        }
    }

    /// `id_of` is asked about the nodes that are still alive, since those of child graphs get new ids.
    pub(super) fn instantiate(
        &mut self,
        executable: GraphHandle,
        mut clones: Vec<ClonedNode>,
        id_of: impl Fn(NodeHandle) -> u64,
    ) {
        for clone in &mut clones {
            let source = &mut clone.original.source;
            if self.nodes.get(&clone.handle).is_some_and(|node| node.source.serial == source.serial)
            {
                clone.ids[1] = id_of(clone.handle);
            } else if source.call.is_none() {
                // The driver has dissolved it, as it does a child graph's own node.
                source.kind = NodeKind::Other;
            }
        }
        self.store(executable, clones);
    }

    /// The executable's nodes keep their ids, and take on the work of those of `graph`.
    ///
    /// The driver pairs them by their dependencies. Unless that is surely the order of creation, or
    /// with no graph, they belong to no call from now on.
    pub(super) fn update(&mut self, executable: GraphHandle, graph: Option<GraphHandle>) {
        let Some((mut clones, _)) = self.executables.remove(&executable) else { return };
        let new: Vec<_> = graph.iter().flat_map(|&graph| self.nodes_of(graph)).collect();
        let is_alike =
            clones.iter().map(|old| old.original.shape()).eq(new.iter().map(|new| new.shape()));
        for (place, clone) in clones.iter_mut().enumerate() {
            if is_alike {
                clone.original.source = new[place].source.clone();
            } else {
                clone.original.source.call = None;
            }
        }
        self.store(executable, clones);
    }

    fn store(&mut self, executable: GraphHandle, clones: Vec<ClonedNode>) {
        let described = Arc::new(describe(&clones));
        self.executables.insert(executable, (clones, described));
    }

    pub(super) fn destroy(&mut self, executable: GraphHandle) {
        self.executables.remove(&executable);
        self.samplers.remove(&executable);
    }

    pub(super) fn sampler(&mut self, executable: GraphHandle) -> &mut Sampler {
        self.samplers.entry(executable).or_default()
    }

    pub(super) fn get(&self, executable: GraphHandle) -> Option<Arc<Executable>> {
        self.executables.get(&executable).map(|(_, described)| Arc::clone(described))
    }
}

fn describe(clones: &[ClonedNode]) -> Executable {
    let mut executable = Executable::default();
    // A graph that is a child twice over repeats its calls twice.
    let mut repeats: FxHashMap<u64, u32> = FxHashMap::default();
    let mut places: FxHashMap<(usize, u32), usize> = FxHashMap::default();
    let mut missing_nodes = Vec::new();
    for ClonedNode { ids, original: GraphNode { source, .. }, .. } in clones {
        let repeat = repeats.entry(source.serial).and_modify(|repeat| *repeat += 1).or_default();
        let chain: Vec<_> = source.call.iter().flat_map(Captured::chain).collect();
        let mut caller = None;
        for call in chain.into_iter().rev() {
            let place = *places.entry((Arc::as_ptr(call).addr(), *repeat)).or_insert_with(|| {
                let (node, amounts, is_whole) =
                    (call.node, call.amounts, !call.is_split.load(Relaxed));
                executable.calls.push(CapturedCall { node, caller, amounts, is_whole });
                missing_nodes.push(i64::from(call.nodes.load(Relaxed)));
                executable.calls.len() - 1
            });
            missing_nodes[place] -= 1;
            caller = Some(place);
        }
        executable.places.extend(ids.map(|id| (id, executable.nodes.len())));
        executable.nodes.push(ExecutableNode { call: caller, kind: source.kind });
    }
    for (call, missing) in executable.calls.iter_mut().zip(missing_nodes) {
        call.is_whole &= missing == 0;
    }
    executable
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::{Destination, Name, Tree};

    const EXECUTABLE: GraphHandle = GraphHandle(99);

    fn call(name: &'static str, caller: Option<&Arc<Captured>>) -> Arc<Captured> {
        let found = Tree::default().find(None, (Name::Given(name), None), 0, || true);
        let Destination::Node(node) = found else { unreachable!() };
        Captured::new(node, Amounts::NONE, caller.cloned())
    }

    /// Node `n` of graph `g` has the handle `100 g + n`, and waits for the one given beside its call.
    fn capture(graphs: &mut Graphs, graph: usize, nodes: &[(&Arc<Captured>, Option<usize>)]) {
        for (index, &(call, after)) in nodes.iter().enumerate() {
            let handle = NodeHandle(100 * graph + index);
            after.inspect(|after| graphs.note_dependency(handle, NodeHandle(100 * graph + after)));
            graphs.add(GraphHandle(graph), handle, Origin::Captured(Some(Arc::clone(call))));
        }
    }

    /// Clone `n` has the id `n` at first, and `1000 + n` in the end.
    fn instantiate(graphs: &mut Graphs, originals: &[usize]) {
        let clones = originals.iter().enumerate().map(|(index, &original)| {
            let handle = NodeHandle(1000 + index);
            graphs.add(GraphHandle(10), handle, Origin::Added(NodeKind::Other));
            graphs.note_clone(handle, index as u64, NodeHandle(original))
        });
        let clones = clones.collect();
        graphs.instantiate(EXECUTABLE, clones, |handle| handle.0 as u64);
    }

    fn owners(graphs: &Graphs, ids: std::ops::Range<u64>) -> Vec<String> {
        let executable = graphs.get(EXECUTABLE).unwrap();
        let owner = |id| executable.nodes[executable.places[&id]].call;
        let name =
            |place: usize| format!("{}#{place}", executable.calls[place].node.row.name.tidy());
        ids.map(|id| owner(id).map_or_else(String::new, name)).collect()
    }

    #[test]
    fn a_child_graph_that_is_used_twice_gives_two_calls_under_its_new_ids() {
        let (mut graphs, outer) = (Graphs::default(), call("outer", None));
        capture(&mut graphs, 1, &[(&outer, None), (&call("inner", Some(&outer)), Some(0))]);
        instantiate(&mut graphs, &[100, 101, 100, 101]);
        assert_eq!(owners(&graphs, 1000..1004), ["outer#0", "inner#1", "outer#2", "inner#3"]);
        assert!(graphs.get(EXECUTABLE).unwrap().calls.iter().all(|call| call.is_whole));
    }

    #[test]
    fn an_update_moves_nodes_to_the_new_calls_only_if_their_order_is_sure() {
        let (mut graphs, [old, new]) = (Graphs::default(), [call("old", None), call("new", None)]);
        capture(&mut graphs, 1, &[(&old, None), (&old, Some(0)), (&old, None)]);
        instantiate(&mut graphs, &[100, 101, 102]);
        capture(&mut graphs, 2, &[(&new, None), (&new, Some(0)), (&new, None)]);
        graphs.update(EXECUTABLE, Some(GraphHandle(2)));
        assert_eq!(owners(&graphs, 0..3), ["new#0"; 3]);
        capture(&mut graphs, 3, &[(&old, None), (&old, None), (&old, Some(0))]);
        graphs.update(EXECUTABLE, Some(GraphHandle(3)));
        assert_eq!(owners(&graphs, 0..3), [""; 3]);
    }

    #[test]
    fn a_helpers_node_goes_to_the_call_that_is_still_open() {
        let (mut graphs, outer) = (Graphs::default(), call("outer", None));
        let inner = call("inner", Some(&outer));
        capture(&mut graphs, 1, &[(&inner, None)]);
        graphs.add(GraphHandle(1), NodeHandle(101), Origin::Helper);
        inner.close();
        graphs.add(GraphHandle(1), NodeHandle(102), Origin::Helper);
        instantiate(&mut graphs, &[100, 101, 102]);
        assert_eq!(owners(&graphs, 0..3), ["inner#1", "inner#1", "outer#0"]);
    }

    #[test]
    fn a_call_that_has_lost_a_node_is_not_whole() {
        let (mut graphs, only) = (Graphs::default(), call("only", None));
        capture(&mut graphs, 1, &[(&only, None), (&only, Some(0))]);
        instantiate(&mut graphs, &[100]);
        assert!(!graphs.get(EXECUTABLE).unwrap().calls[0].is_whole);
    }
}
