//! Instantiating, updating and launching graphs.

use std::sync::Arc;

use super::Copying;
use super::plan::Plan;
use crate::clock::Moment;
use crate::cupti::{Change, GraphData, Params, announce, deliver_later, traced};
use crate::entry::{Out, enter};
use crate::error::{Code, GRAPH_EXEC_UPDATE_FAILURE, Result, STREAM_CAPTURE_UNSUPPORTED};
use crate::state::{Handle, lock};
use crate::work::Launch;

pub struct Executable {
    plan: Arc<Plan>,
    /// The shadow copy, and the one whose ids are in records.
    graphs: [Handle; 2],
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

/// Ids change between the stages, so each is announced before the next begins.
fn instantiate(source: Handle) -> Result<Handle> {
    let mut gpu = enter("cuGraphInstantiate")?;
    let graph = gpu.copy_graph(source, Copying::Announced);
    let shadow = gpu.copy_graph(graph, Copying::Shadow);
    let mut plan = Plan::of(&mut gpu, graph);
    let executable = gpu.free_executable_handles.pop().unwrap_or_else(|| gpu.new_handle());
    let data = GraphData { graph: source, executable, ..GraphData::default() };
    gpu.note(Change::ExecutableCreating, data);
    loop {
        announce(gpu);
        gpu = lock();
        if !gpu.dissolve_next(graph) {
            break;
        }
    }
    plan.take_ids_from_nodes(&mut gpu);
    gpu.replace_copies(graph);
    let made = Executable { plan: plan.into(), graphs: [shadow, graph], tail: Moment::default() };
    gpu.executables.0.insert(executable, made);
    gpu.note(Change::ExecutableCreated, data);
    announce(gpu);
    Ok(executable)
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, flags: u64) -> Code {
    traced(643, "cuGraphInstantiateWithFlags", &Params(out.as_ptr(), graph, flags, ()), |_| {
        out.write(instantiate(graph)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecUpdate_v2(target: Handle, graph: Handle, info: Out<UpdateResult>) -> Code {
    const NAME: &str = "cuGraphExecUpdate_v2";
    traced(696, NAME, &Params(target, graph, info.as_ptr(), ()), |_| {
        let mut gpu = enter(NAME)?;
        let (mut plan, target) = (Plan::of(&mut gpu, graph), gpu.executables.get(target));
        let info = info.write(UpdateResult { result: 0, nodes: [0; 2] });
        if !plan.take_ids_from(&target.plan) {
            info.result = TOPOLOGY_CHANGED;
            return Err(GRAPH_EXEC_UPDATE_FAILURE);
        }
        target.plan = plan.into();
        Ok(())
    })
}

fn replay(executable: Handle, stream: Handle, correlation: u32) -> Result {
    let mut gpu = enter("cuGraphLaunch")?;
    let stream = gpu.use_stream(stream)?;
    if gpu.position(stream)?.is_some() {
        return Err(STREAM_CAPTURE_UNSUPPORTED);
    }
    let Executable { plan, tail, .. } = gpu.executables.get(executable);
    let (plan, previous) = (Arc::clone(plan), *tail);
    let start = gpu.ready_in_queue(stream).max(previous);
    let mut launch = Launch::new(stream, correlation);
    let end = plan.run(&mut gpu, start, &mut launch);
    gpu.occupy(stream, end);
    gpu.executables.get(executable).tail = end;
    gpu.has_traced_graph |= !launch.records.is_empty();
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
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Code {
    const NAME: &str = "cuGraphExecDestroy";
    traced(516, NAME, &executable, |_| {
        let mut gpu = enter(NAME)?;
        let graphs = gpu.executables.remove(executable).graphs;
        gpu.note(Change::ExecutableDestroying, GraphData { executable, ..GraphData::default() });
        gpu.destroy_graphs(&graphs);
        announce(gpu);
        lock().free_executable_handles.push(executable);
        Ok(())
    })
}
