//! The calls that make, inspect and edit graphs.

use super::{Body, Copying};
use crate::cupti::{Change, GraphData, Params, announce, traced};
use crate::entry::{Out, call, enter, query};
use crate::error::{Code, INVALID_VALUE};
use crate::kernel::Arguments;
use crate::state::{Gpu, Handle};
use crate::work::Work;

const CONDITIONAL: u32 = 13;
const WHILE: u32 = 1;

/// The start of a `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
struct KernelParams {
    function: Handle,
    shape: [u32; 7],
    arguments: Arguments,
}

/// The start of a `CUgraphNodeParams` that holds a `CUDA_CONDITIONAL_NODE_PARAMS`.
#[repr(C)]
struct ConditionalParams {
    node_type: u32,
    reserved: [u32; 3],
    condition: u64,
    kind: u32,
    size: u32,
    bodies: *const Handle,
}

/// A driver call that changes graphs, with the callbacks that this causes.
fn edit<P>(id: u32, name: &str, params: &P, body: impl FnOnce(&mut Gpu)) -> Code {
    traced(id, name, params, |_| {
        let mut gpu = enter(name)?;
        body(&mut gpu);
        announce(gpu);
        Ok(())
    })
}

/// # Safety
///
/// `nodes` must point to `count` handles, unless there are none.
unsafe fn listed<'a>(nodes: *const Handle, count: usize) -> &'a [Handle] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(nodes, count) } }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphCreate(out: Out<Handle>, flags: u32) -> Code {
    let params = Params(out.as_ptr(), flags, (), ());
    edit(501, "cuGraphCreate", &params, |gpu| _ = out.write(gpu.new_graph()))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphClone(out: Out<Handle>, original_graph: Handle) -> Code {
    edit(523, "cuGraphClone", &Params(out.as_ptr(), original_graph, (), ()), |gpu| {
        let graph = *out.write(gpu.copy_graph(original_graph, Copying::Announced));
        gpu.note(Change::GraphCloned, GraphData { graph, original_graph, ..GraphData::default() });
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> Code {
    edit(517, "cuGraphDestroy", &graph, |gpu| gpu.destroy_graphs(&[graph]))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddChildGraphNode(
    out: Out<Handle>,
    graph: Handle,
    after: *const Handle,
    count: usize,
    child: Handle,
) -> Code {
    let params = Params(out.as_ptr(), graph, after, [count, child]);
    // SAFETY: the caller passes that many nodes.
    let after = unsafe { listed(after, count) };
    edit(525, "cuGraphAddChildGraphNode", &params, |gpu| {
        let copy = |gpu: &mut Gpu| Body::Child(gpu.copy_graph(child, Copying::Announced));
        out.write(gpu.add_node_with(graph, after, copy));
    })
}

/// Every loop starts out true, so a condition needs no state.
#[unsafe(no_mangle)]
extern "C" fn cuGraphConditionalHandleCreate(
    out: Out<usize>,
    _graph: Handle,
    _context: Handle,
    default: u32,
    flags: u32,
) -> Code {
    assert_eq!((default, flags), (1, 1), "only conditions that start out true are simulated");
    query("cuGraphConditionalHandleCreate", out, |gpu| Ok(gpu.new_id()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddNode_v2(
    out: Out<Handle>,
    graph: Handle,
    after: *const Handle,
    edge_data: usize,
    count: usize,
    node: &mut ConditionalParams,
) -> Code {
    assert_eq!((node.node_type, node.kind), (CONDITIONAL, WHILE), "only loops are simulated");
    let params = Params(out.as_ptr(), graph, after, [edge_data, count, (&raw mut *node) as usize]);
    // SAFETY: the caller passes that many nodes.
    let after = unsafe { listed(after, count) };
    edit(723, "cuGraphAddNode_v2", &params, |gpu| {
        out.write(gpu.add_node_with(graph, after, |gpu| {
            let body = gpu.new_graph();
            node.bodies = Box::leak(Box::new(body));
            Body::While(body)
        }));
    })
}

/// Writes as many of `values` as there is room for, or with no array only counts them.
///
/// # Safety
///
/// `array` must be null or have room for `count` handles.
unsafe fn fill(array: *mut Handle, count: &mut usize, values: &[Handle]) {
    if array.is_null() {
        *count = values.len();
    } else {
        *count = values.len().min(*count);
        // SAFETY: the caller's promise.
        unsafe { array.copy_from(values.as_ptr(), *count) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: &mut usize) -> Code {
    call("cuGraphGetNodes", |gpu| {
        // SAFETY: the caller gives that much room.
        unsafe { fill(nodes, count, &gpu.graphs.get(graph).nodes) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphNodeGetDependencies(
    node: Handle,
    nodes: *mut Handle,
    count: &mut usize,
) -> Code {
    call("cuGraphNodeGetDependencies", |gpu| {
        // SAFETY: the caller gives that much room.
        unsafe { fill(nodes, count, &gpu.nodes.get(node).after) };
        Ok(())
    })
}

/// Gives only the function and the shape.
#[unsafe(no_mangle)]
extern "C" fn cuGraphKernelNodeGetParams_v2(node: Handle, out: Out<KernelParams>) -> Code {
    query("cuGraphKernelNodeGetParams_v2", out, |gpu| match gpu.nodes.get(node).body {
        Body::Work(Work::Kernel { function, .. }) => {
            Ok(KernelParams { function, shape: [1, 1, 1, 1, 1, 1, 0], arguments: std::ptr::null() })
        }
        _ => Err(INVALID_VALUE),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphKernelNodeSetParams_v2(node: Handle, params: &KernelParams) -> Code {
    edit(691, "cuGraphKernelNodeSetParams_v2", &Params(node, params, (), ()), |gpu| {
        // SAFETY: the caller passes the kernel's arguments.
        let work = unsafe { gpu.kernel_work(params.function, params.arguments) };
        gpu.nodes.get(node).body = Body::Work(work);
    })
}
