//! Graphs and their replay.

use std::mem::discriminant;
use std::sync::Arc;

use crate::clock::Moment;
use crate::cupti::{Params, deliver_later, traced};
use crate::entry::{Out, call, enter, query};
use crate::error::{Code, GRAPH_EXEC_UPDATE_FAILURE, Result, STREAM_CAPTURE_UNSUPPORTED};
use crate::state::Handle;
use crate::work::{Launch, Work};

pub struct Node {
    pub work: Work,
    /// Earlier nodes that it depends on.
    pub after: Vec<usize>,
}

#[derive(Clone)]
pub struct Graph(pub Arc<[Node]>);

impl Graph {
    fn has_shape_of(&self, other: &Self) -> bool {
        let is_alike = |(ours, theirs): (&Node, &Node)| {
            ours.after == theirs.after && discriminant(&ours.work) == discriminant(&theirs.work)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&*other.0).all(is_alike)
    }
}

pub struct Executable {
    graph: Graph,
    /// Its launches run one after another, whatever their streams.
    tail: Moment,
}

/// A `CUgraphExecUpdateResultInfo`.
#[repr(C)]
struct UpdateResult {
    result: u32,
    nodes: [Handle; 2],
}

const TOPOLOGY_CHANGED: u32 = 2;

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, _flags: u64) -> Code {
    query("cuGraphInstantiate", out, |gpu| {
        let executable =
            Executable { graph: gpu.graphs.get(graph).clone(), tail: Moment::default() };
        let handle = gpu.new_handle();
        gpu.executables.0.insert(handle, executable);
        Ok(handle)
    })
}

/// Gives only the count.
#[unsafe(no_mangle)]
extern "C" fn cuGraphGetNodes(graph: Handle, _nodes: *mut Handle, count: Out<usize>) -> Code {
    query("cuGraphGetNodes", count, |gpu| Ok(gpu.graphs.get(graph).0.len()))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecUpdate_v2(target: Handle, graph: Handle, info: Out<UpdateResult>) -> Code {
    call("cuGraphExecUpdate", |gpu| {
        let (target, graph) = (gpu.executables.get(target), gpu.graphs.get(graph));
        let info = info.write(UpdateResult { result: 0, nodes: [0; 2] });
        if !graph.has_shape_of(&target.graph) {
            info.result = TOPOLOGY_CHANGED;
            return Err(GRAPH_EXEC_UPDATE_FAILURE);
        }
        target.graph = graph.clone();
        Ok(())
    })
}

fn replay(executable: Handle, stream: Handle, correlation: u32) -> Result {
    let mut gpu = enter("cuGraphLaunch")?;
    let stream = gpu.use_stream(stream)?;
    if gpu.position(stream)?.is_some() {
        return Err(STREAM_CAPTURE_UNSUPPORTED);
    }
    let Executable { graph, tail } = gpu.executables.get(executable);
    let (graph, previous) = (graph.clone(), *tail);
    let start = gpu.ready(stream).max(previous);
    let mut launch = Launch::new(stream, correlation);
    let mut ends: Vec<Moment> = Vec::with_capacity(graph.0.len());
    for node in &*graph.0 {
        let ready = node.after.iter().map(|&earlier| ends[earlier]);
        ends.push(gpu.run(&node.work, ready.fold(start, Moment::max), &mut launch));
    }
    let end = ends.into_iter().fold(start, Moment::max);
    gpu.occupy(stream, end);
    gpu.executables.get(executable).tail = end;
    drop(gpu);
    deliver_later(launch.records);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Code {
    let params = Params(executable, stream, (), ());
    traced(514, "cuGraphLaunch", &params, |correlation| replay(executable, stream, correlation))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> Code {
    call("cuGraphDestroy", |gpu| {
        gpu.graphs.remove(graph);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Code {
    call("cuGraphExecDestroy", |gpu| {
        gpu.executables.remove(executable);
        Ok(())
    })
}
