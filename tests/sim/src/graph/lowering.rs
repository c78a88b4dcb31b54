//! How instantiation rewrites the executable's copy of a graph.
//!
//! This only changes ids and makes callbacks. What runs is the plan.

use super::{Body, Node};
use crate::cupti::Change;
use crate::memory::Direction;
use crate::state::{Gpu, Handle};
use crate::work::Work;

impl Gpu {
    /// Dissolves one inner graph into `graph`, and tells whether there was one.
    pub(super) fn dissolve_next(&mut self, graph: Handle) -> bool {
        for node in self.graphs.get(graph).nodes.clone() {
            match self.nodes.get(node).body {
                Body::Child(inner) => self.dissolve_child(node, inner),
                Body::While(inner) => self.dissolve_loop(node, inner),
                Body::Work(_) | Body::Internal => continue,
            }
            return true;
        }
        false
    }

    /// The nodes keep their handles and get new ids, with no callback. Gives the first and the last.
    fn adopt(&mut self, graph: Handle, inner: Handle) -> [Vec<Handle>; 2] {
        let nodes = std::mem::take(&mut self.graphs.get(inner).nodes);
        let (mut first, mut last) = (Vec::new(), nodes.clone());
        for handle in nodes {
            let id = self.enrol(graph, handle);
            let node = self.nodes.get(handle);
            (node.id, node.graph) = (id, graph);
            last.retain(|other| !node.after.contains(other));
            first.extend(node.after.is_empty().then_some(handle));
        }
        [first, last]
    }

    /// Gives the edges into `old` to `first`, and those out of it to `last`.
    fn replace(&mut self, old: Handle, first: &[Handle], last: &[Handle]) {
        let Node { graph, after, .. } = self.nodes.get(old).clone();
        for &node in first {
            self.add_edges(node, &after);
        }
        self.graphs.get(graph).nodes.retain(|&node| node != old);
        for node in self.graphs.get(graph).nodes.clone() {
            if self.nodes.get(node).after.extract_if(.., |edge| *edge == old).count() > 0 {
                self.add_edges(node, last);
            }
        }
        self.destroy_node(old);
    }

    fn dissolve_child(&mut self, node: Handle, inner: Handle) {
        let graph = self.nodes.get(node).graph;
        let [first, last] = self.adopt(graph, inner);
        self.replace(node, &first, &last);
    }

    fn dissolve_loop(&mut self, node: Handle, inner: Handle) {
        let graph = self.nodes.get(node).graph;
        let [_, last] = self.adopt(graph, inner);
        self.nodes.get(node).body = Body::Internal;
        self.destroy_graphs(&[inner]);
        let head = self.add_node(graph, &[], Body::Internal);
        self.add_edges(node, &[head]);
        let foot = self.add_node(graph, &[], Body::Internal);
        self.add_edges(foot, &last);
    }

    /// A copy within the device gets a new node, yet its records carry the destroyed one's id.
    pub(super) fn replace_copies(&mut self, graph: Handle) {
        for old in self.graphs.get(graph).nodes.clone() {
            let body = self.nodes.get(old).body;
            if matches!(body, Body::Work(Work::Copy { direction: Direction::OnDevice, .. })) {
                let new = self.new_node(graph, Body::Internal);
                self.note_node(Change::NodeCreated, new);
                self.replace(old, &[new], &[new]);
            }
        }
    }
}
