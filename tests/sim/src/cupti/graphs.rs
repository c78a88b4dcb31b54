//! Resource callbacks about graphs, and the ids of graphs and nodes.

use std::sync::MutexGuard;

use super::callbacks::{RESOURCE, notify};
use crate::entry::{Out, refuse_forked_child};
use crate::error::Code;
use crate::state::{Gpu, Handle, lock};

/// The values are CUPTI's callback ids.
#[derive(Clone, Copy)]
pub enum Change {
    GraphCreated = 9,
    GraphDestroying = 10,
    GraphCloned = 11,
    NodeCreated = 13,
    NodeDestroying = 14,
    DependencyCreated = 15,
    ExecutableCreating = 17,
    ExecutableCreated = 18,
    ExecutableDestroying = 19,
    NodeCloned = 20,
}

/// A `CUpti_GraphData`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct GraphData {
    pub graph: Handle,
    pub original_graph: Handle,
    pub node: Handle,
    pub original_node: Handle,
    /// The real one leaves it 0 too.
    pub node_type: u32,
    pub dependency: Handle,
    pub executable: Handle,
}

impl Gpu {
    /// Keeps a callback for [`announce`], which must be what releases the lock.
    pub fn note(&mut self, change: Change, data: GraphData) {
        self.changes.push((change, data));
    }
}

/// Releases the lock, makes the callbacks that were noted, and frees what they say is going.
pub fn announce(mut gpu: MutexGuard<Gpu>) {
    let (changes, context) = (std::mem::take(&mut gpu.changes), gpu.top_context().unwrap_or(0));
    drop(gpu);
    for (change, data) in &changes {
        // A `CUpti_ResourceData`: the context, a stream and a descriptor.
        notify(RESOURCE, *change as u32, &[context, 0, std::ptr::from_ref(data) as usize]);
        if let Change::NodeDestroying = change {
            let mut gpu = lock();
            gpu.nodes.remove(data.node);
            gpu.free_node_handles.push(data.node);
        }
    }
    for (change, data) in changes {
        if let Change::GraphDestroying = change {
            lock().graphs.remove(data.graph);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetGraphNodeId(node: Handle, id: Out<u64>) -> Code {
    refuse_forked_child("cuptiGetGraphNodeId");
    id.write(lock().nodes.get(node).id);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetGraphId(graph: Handle, id: Out<u32>) -> Code {
    refuse_forked_child("cuptiGetGraphId");
    id.write(lock().graphs.get(graph).id);
    0
}
