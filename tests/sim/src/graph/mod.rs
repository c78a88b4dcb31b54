//! Graphs and their nodes. Ids and callbacks come in the order that an H100 gave with CUDA 13.0.

mod building;
mod executable;
mod lowering;
mod plan;

use std::collections::BTreeMap;

pub use executable::Executable;

use crate::cupti::{Change, GraphData};
use crate::state::{Gpu, Handle};
use crate::work::Work;

#[derive(Clone, Copy)]
pub enum Body {
    Work(Work),
    Child(Handle),
    /// Runs that graph until a kernel in it says to stop.
    While(Handle),
    /// What the driver adds for itself. It does nothing.
    Internal,
}

impl Body {
    fn inner_graph(&mut self) -> Option<&mut Handle> {
        match self {
            Self::Child(graph) | Self::While(graph) => Some(graph),
            Self::Work(_) | Self::Internal => None,
        }
    }
}

#[derive(Clone)]
pub struct Node {
    pub id: u64,
    graph: Handle,
    body: Body,
    pub after: Vec<Handle>,
}

pub struct Graph {
    pub id: u32,
    pub nodes: Vec<Handle>,
    next_index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Copying {
    Announced,
    /// An executable's second copy, which announces its edges but few of its nodes.
    Shadow,
}

impl Gpu {
    pub fn new_graph(&mut self) -> Handle {
        self.last_graph_id += 1;
        let graph = self.new_handle();
        let empty = Graph { id: self.last_graph_id, nodes: Vec::new(), next_index: 0 };
        self.graphs.0.insert(graph, empty);
        self.note(Change::GraphCreated, GraphData { graph, ..GraphData::default() });
        graph
    }

    /// Makes `node` the last of `graph`, and gives its id there.
    fn enrol(&mut self, graph: Handle, node: Handle) -> u64 {
        let graph = self.graphs.get(graph);
        graph.nodes.push(node);
        graph.next_index += 1;
        u64::from(graph.id) << 32 | u64::from(graph.next_index - 1)
    }

    /// A node with no edges, of which nobody has heard yet.
    fn new_node(&mut self, graph: Handle, body: Body) -> Handle {
        let node = self.free_node_handles.pop().unwrap_or_else(|| self.new_handle());
        let id = self.enrol(graph, node);
        self.nodes.0.insert(node, Node { id, graph, body, after: Vec::new() });
        node
    }

    fn about(&mut self, node: Handle) -> GraphData {
        GraphData { graph: self.nodes.get(node).graph, node, ..GraphData::default() }
    }

    fn note_node(&mut self, change: Change, node: Handle) {
        let data = self.about(node);
        self.note(change, data);
    }

    fn add_edges(&mut self, node: Handle, after: &[Handle]) {
        for &dependency in after {
            self.nodes.get(node).after.push(dependency);
            let data = GraphData { dependency, ..self.about(node) };
            self.note(Change::DependencyCreated, data);
        }
    }

    /// A node's edges are announced before the node is.
    pub fn add_node(&mut self, graph: Handle, after: &[Handle], body: Body) -> Handle {
        self.add_node_with(graph, after, |_| body)
    }

    fn add_node_with(
        &mut self,
        graph: Handle,
        after: &[Handle],
        body: impl FnOnce(&mut Self) -> Body,
    ) -> Handle {
        let node = self.new_node(graph, Body::Internal);
        self.add_edges(node, after);
        self.nodes.get(node).body = body(self);
        self.note_node(Change::NodeCreated, node);
        node
    }

    fn copy_graph(&mut self, original_graph: Handle, copying: Copying) -> Handle {
        let graph = self.new_graph();
        let originals = self.graphs.get(original_graph).nodes.clone();
        let mut copies = BTreeMap::new();
        for &original_node in &originals {
            let mut body = self.nodes.get(original_node).body;
            if let Some(inner) = body.inner_graph() {
                *inner = self.copy_graph(*inner, copying);
            }
            let node = self.new_node(graph, body);
            copies.insert(original_node, node);
            if copying == Copying::Announced || body.inner_graph().is_some() {
                self.note_node(Change::NodeCreated, node);
            }
            if copying == Copying::Announced {
                let data = GraphData { original_graph, original_node, ..self.about(node) };
                self.note(Change::NodeCloned, data);
            }
        }
        for original in originals {
            let after: Vec<_> = self.nodes.get(original).after.iter().map(|n| copies[n]).collect();
            self.add_edges(copies[&original], &after);
        }
        graph
    }

    /// Objects go once their destruction has been announced.
    pub fn destroy_graphs(&mut self, graphs: &[Handle]) {
        for &graph in graphs {
            self.note(Change::GraphDestroying, GraphData { graph, ..GraphData::default() });
        }
        for &graph in graphs {
            for node in std::mem::take(&mut self.graphs.get(graph).nodes) {
                self.destroy_node(node);
            }
        }
    }

    fn destroy_node(&mut self, node: Handle) {
        self.note_node(Change::NodeDestroying, node);
        if let Some(&mut inner) = self.nodes.get(node).body.inner_graph() {
            self.destroy_graphs(&[inner]);
        }
    }
}
