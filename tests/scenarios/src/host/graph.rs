//! Capturing and replaying CUDA graphs.

use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUstreamCaptureMode as Mode};
use cudarc::driver::{DriverError, result};

use super::lane::with_arguments;
use super::{Lane, output};

pub const GLOBAL: Mode = Mode::CU_STREAM_CAPTURE_MODE_GLOBAL;

pub const CAPTURE_MODES: [Mode; 3] =
    [GLOBAL, Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, Mode::CU_STREAM_CAPTURE_MODE_RELAXED];

/// How often `repeat.ptx` has a loop run.
pub const ROUNDS: u64 = 4;

/// A captured graph, ready to replay. Its context must outlive it.
pub struct Graph {
    captured: sys::CUgraph,
    executable: sys::CUgraphExec,
}

// SAFETY: a graph may be used from any thread, one at a time.
unsafe impl Send for Graph {}

impl Lane {
    pub fn try_capture(&self, mode: Mode, work: impl FnOnce()) -> Result<Graph, DriverError> {
        // SAFETY: the stream is alive.
        unsafe {
            result::stream::begin_capture(self.bind(), mode)?;
            work();
            result::stream::end_capture(self.bind()).map(Graph::instantiate)
        }
    }

    pub fn capture(&self, work: impl FnOnce()) -> Graph {
        self.try_capture(GLOBAL, work).expect("the capture survives")
    }

    /// A graph whose one WHILE node runs `body` [`ROUNDS`] times. `cell` must hold 0.
    pub fn capture_loop(&self, cell: sys::CUdeviceptr, body: impl FnOnce()) -> Graph {
        let (repeat, stream) = (self.load(include_str!("repeat.ptx"), c"repeat"), self.bind());
        let context = self.stream.context().cu_ctx();
        // SAFETY: the handles are alive, each call writes its result, and zeroed parameters are valid.
        unsafe {
            let graph = output(|out| sys::cuGraphCreate(out, 0));
            let handle =
                output(|out| sys::cuGraphConditionalHandleCreate(out, graph, context, 1, 1));
            let mut node: sys::CUgraphNodeParams = std::mem::zeroed();
            node.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
            node.__bindgen_anon_1.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
                handle,
                type_: sys::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
                size: 1,
                phGraph_out: null_mut(),
                ctx: context,
            };
            output(|out| sys::cuGraphAddNode_v2(out, graph, null(), null(), 0, &raw mut node));
            let inner = *node.__bindgen_anon_1.conditional.phGraph_out;
            let begun = sys::cuStreamBeginCaptureToGraph(stream, inner, null(), null(), 0, GLOBAL);
            begun.result().unwrap();
            body();
            self.launch(repeat, [handle, cell]);
            result::stream::end_capture(stream).unwrap();
            Graph::instantiate(graph)
        }
    }

    pub fn replay(&self, graph: &Graph, times: u64) {
        for _ in 0..times {
            // SAFETY: both handles are alive.
            unsafe { result::graph::launch(graph.executable, self.bind()).unwrap() };
        }
    }
}

impl Graph {
    fn instantiate(captured: sys::CUgraph) -> Self {
        // SAFETY: the graph is alive, and the call writes the handle.
        let executable =
            unsafe { output(|out| sys::cuGraphInstantiateWithFlags(out, captured, 0)) };
        Self { captured, executable }
    }

    /// Runs copies of `children`, one after another.
    pub fn of_children(children: &[&Self]) -> Self {
        // SAFETY: the graphs are alive, and each call writes its handle.
        unsafe {
            let (graph, mut last) = (output(|out| sys::cuGraphCreate(out, 0)), Vec::new());
            for child in children {
                let (after, count) = (last.as_ptr(), last.len());
                last = vec![output(|out| {
                    sys::cuGraphAddChildGraphNode(out, graph, after, count, child.captured)
                })];
            }
            Self::instantiate(graph)
        }
    }

    /// A copy by `cuGraphClone`, with its own executable.
    pub fn cloned(&self) -> Self {
        // SAFETY: the graph is alive, and the call writes the handle.
        Self::instantiate(unsafe { output(|out| sys::cuGraphClone(out, self.captured)) })
    }

    fn handles(&self) -> Vec<sys::CUgraphNode> {
        // SAFETY: the graph is alive, and `list` gives the room that it says.
        list(|nodes, count| unsafe { sys::cuGraphGetNodes(self.captured, nodes, count) })
    }

    pub fn nodes(&self) -> usize {
        self.handles().len()
    }

    /// For each node, the places of those that it depends on.
    pub fn shape(&self) -> Vec<Vec<usize>> {
        type Get = unsafe extern "C" fn(
            sys::CUgraphNode,
            *mut sys::CUgraphNode,
            *mut usize,
        ) -> sys::CUresult;
        // SAFETY: this is its type. cudarc offers it for only some CUDA versions.
        let get = unsafe { sys::culib().get::<Get>(b"cuGraphNodeGetDependencies") }.unwrap();
        let nodes = self.handles();
        let edges = |&node| {
            // SAFETY: the node is alive, and `list` gives the room that it says.
            let after = list(|nodes, count| unsafe { get(node, nodes, count) });
            (0..nodes.len()).filter(|&place| after.contains(&nodes[place])).collect()
        };
        nodes.iter().map(edges).collect()
    }

    /// Gives the kernel node at `place` other arguments, and updates the executable.
    pub fn patch(&self, place: usize, values: [u64; 2]) {
        let node = self.handles()[place];
        // SAFETY: the node is alive, zeroed parameters are valid, and no kernel takes more values.
        with_arguments(values, |arguments| unsafe {
            let mut params: sys::CUDA_KERNEL_NODE_PARAMS = std::mem::zeroed();
            sys::cuGraphKernelNodeGetParams_v2(node, &raw mut params).result().unwrap();
            params.kernelParams = arguments;
            sys::cuGraphKernelNodeSetParams_v2(node, &raw const params)
        });
        self.update(self).unwrap();
    }

    /// A second executable of the same capture, which is never destroyed.
    pub fn twin(&self) -> std::mem::ManuallyDrop<Self> {
        std::mem::ManuallyDrop::new(Self::instantiate(self.captured))
    }

    /// Takes on the parameters of `other`, which must have the same shape.
    pub fn update(&self, other: &Self) -> Result<(), DriverError> {
        let mut info = std::mem::MaybeUninit::uninit();
        // SAFETY: both graphs are alive.
        unsafe { sys::cuGraphExecUpdate_v2(self.executable, other.captured, info.as_mut_ptr()) }
            .result()
    }
}

/// Calls `get` once to count and once to fetch.
fn list(get: impl Fn(*mut sys::CUgraphNode, *mut usize) -> sys::CUresult) -> Vec<sys::CUgraphNode> {
    let mut count = 0;
    get(null_mut(), &raw mut count).result().unwrap();
    let mut nodes = vec![null_mut(); count];
    if count > 0 {
        get(nodes.as_mut_ptr(), &raw mut count).result().unwrap();
    }
    nodes
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this owns both handles.
        unsafe {
            result::graph::exec_destroy(self.executable).unwrap();
            result::graph::destroy(self.captured).unwrap();
        }
    }
}
