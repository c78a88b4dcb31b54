//! Decodes CUPTI's callbacks. They run inside the host's driver calls, and must not call CUDA.

use std::ffi::c_void;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::calls::{Effect, Heap, StreamArgument, WATCHED_CALLS, WatchedCall};
use super::{Cupti, Functions};
use crate::cuda::driver::is_fault;
use crate::cuda::{ContextHandle, DeviceHandle, GraphHandle, NodeHandle, StreamHandle};

const DRIVER_DOMAIN: u32 = 1;
const RESOURCE_DOMAIN: u32 = 3;
const STATE_DOMAIN: u32 = 6;
const FATAL_ERROR: u32 = 1;
const CONTEXT_CREATED: u32 = 1;
const CONTEXT_DESTROY_STARTING: u32 = 2;
const STREAM_DESTROY_STARTING: u32 = 4;
const NODE_CREATED: u32 = 13;
const NODE_DESTROY_STARTING: u32 = 14;
const DEPENDENCY_CREATED: u32 = 15;
const NODE_CLONED: u32 = 20;
const API_ENTER: u32 = 0;
const LAUNCH_KERNEL: u32 = 307;
const NON_BLOCKING: u32 = 1;
const PROGRAMMATIC_SERIALIZATION: u32 = 6;
const STREAM_IN_LAUNCH_CONFIG: usize = 32;
const ATTRIBUTES_IN_LAUNCH_CONFIG: usize = 40;
const ATTRIBUTE_COUNT_IN_LAUNCH_CONFIG: usize = 48;
const ATTRIBUTE_BYTES: usize = 72;
const VALUE_IN_ATTRIBUTE: usize = 8;
const GRID_IN_LAUNCH: u8 = 8;
const FUNCTION_IN_LAUNCH_EX: u8 = 8;
const SIZE_IN_TRANSFER: u8 = 16;
const SIZE_IN_ALLOCATION: u8 = 8;
const HEIGHT_IN_ALLOCATION: u8 = 24;
const PROPERTIES_IN_ALLOCATION: u8 = 16;
const LOCATION_IN_PROPERTIES: usize = 8;
const ON_A_DEVICE: u32 = 1;

/// Success, or a capture that was invalidated or left unjoined.
const ENDS_A_CAPTURE: [u32; 3] = [0, 901, 904];

pub(super) type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);

/// `CUpti_CallbackData`.
#[repr(C)]
struct CallData {
    site: u32,
    _function_name: usize,
    parameters: *const c_void,
    status: *const u32,
    _symbol_name: usize,
    context: Option<ContextHandle>,
    context_number: u32,
    _correlation_data: usize,
    correlation: u32,
}

/// `CUpti_ResourceData`.
#[repr(C)]
struct ResourceData {
    context: Option<ContextHandle>,
    stream: *mut c_void,
    descriptor: *const GraphData,
}

/// The start of `CUpti_GraphData`. Its node type is always zero.
#[repr(C)]
struct GraphData {
    graph: GraphHandle,
    _original_graph: usize,
    node: NodeHandle,
    original_node: NodeHandle,
    _node_type: u32,
    dependency: NodeHandle,
}

/// Hears from CUPTI, on the thread that calls the driver.
pub(crate) trait Subscriber {
    /// The driver has not started on the call, and holds no lock yet.
    fn call_begins(call: &DriverCall);
    fn call_returns(call: &DriverCall);
    fn resource_changes(change: Resource);
    /// CUPTI has met a fatal error, and reports nothing more.
    fn detached();
    /// Runs `work` with our CUPTI, unless this process must leave it alone.
    fn with_cupti(work: impl FnOnce(&Cupti));
}

/// What the driver is doing to one of its objects, with its locks held.
#[derive(Clone, Copy)]
pub(crate) enum Resource {
    ContextCreated,
    ContextEnds(ContextHandle),
    StreamEnds(StreamHandle),
    NodeCreated {
        graph: GraphHandle,
        node: NodeHandle,
    },
    /// It follows the clone's own [`NodeCreated`](Self::NodeCreated).
    NodeCloned {
        node: NodeHandle,
        original: NodeHandle,
    },
    /// It may come before the node's [`NodeCreated`](Self::NodeCreated).
    NodeDepends {
        node: NodeHandle,
        on: NodeHandle,
    },
    NodeEnds(NodeHandle),
}

/// Tells launches apart as far as they are likely to take different times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct WorkKind(pub(crate) u32);

/// Device memory that the driver has given out.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// Or its handle.
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    pub(crate) heap: Heap,
    /// The context that it ends with, if any.
    pub(crate) context: Option<ContextHandle>,
}

/// A watched call in progress. Each accessor is for the effects whose parameters have that value.
pub(crate) struct DriverCall<'a> {
    pub(crate) effect: Effect,
    pub(super) id: u32,
    per_thread: bool,
    data: &'a CallData,
}

impl DriverCall<'_> {
    #[inline]
    pub(crate) fn context(&self) -> Option<ContextHandle> {
        self.data.context
    }

    /// Unlike the context's handle, this is never used again.
    #[inline]
    pub(crate) fn context_number(&self) -> u32 {
        self.data.context_number
    }

    /// Its records will carry this number.
    #[inline]
    pub(crate) fn correlation(&self) -> u32 {
        self.data.correlation
    }

    #[inline]
    fn status(&self) -> Option<u32> {
        // SAFETY: on exit this points to the call's `CUresult`.
        (self.data.site != API_ENTER).then(|| unsafe { self.data.status.as_ref() }.copied())?
    }

    #[inline]
    pub(crate) fn succeeded(&self) -> bool {
        self.status() == Some(0)
    }

    /// Its error, if that says that a kernel has faulted.
    #[inline]
    pub(crate) fn fault(&self) -> Option<u32> {
        self.status().filter(|status| is_fault(*status))
    }

    pub(crate) fn ended_a_capture(&self) -> bool {
        self.status().is_some_and(|status| ENDS_A_CAPTURE.contains(&status))
    }

    /// # Safety
    ///
    /// The call's parameters must have a `T` there.
    #[inline]
    unsafe fn parameter<T: Copy>(&self, offset: u8) -> T {
        // SAFETY: the caller's promise.
        unsafe { *self.data.parameters.byte_add(offset.into()).cast() }
    }

    #[inline]
    fn launch_config(&self) -> Option<*const c_void> {
        let has_config = matches!(self.effect, Effect::Queue(_, StreamArgument::InConfig));
        // SAFETY: the table says that the first parameter points to one.
        let config = has_config.then(|| unsafe { self.parameter::<*const c_void>(0) });
        config.filter(|config| !config.is_null())
    }

    #[inline]
    pub(crate) fn stream(&self) -> StreamHandle {
        let argument = match self.effect {
            Effect::Queue(_, argument) | Effect::Record(argument) => argument,
            Effect::SyncStream
            | Effect::BeginCapture
            | Effect::EndCapture
            | Effect::DestroyStream => StreamArgument::At(0),
            _ => StreamArgument::Implicit,
        };
        // SAFETY: the table gives the place of the stream among this call's parameters.
        let handle = unsafe {
            match (argument, self.launch_config()) {
                (StreamArgument::At(offset), _) => self.parameter(offset),
                (_, Some(config)) => *config.byte_add(STREAM_IN_LAUNCH_CONFIG).cast(),
                (_, None) => std::ptr::null_mut(),
            }
        };
        let null_means =
            if self.per_thread { StreamHandle::PER_THREAD } else { StreamHandle::LEGACY };
        StreamHandle::new(handle, null_means)
    }

    /// By the call, its kernel or graph, and the power of two of its grid's width or its size.
    pub(crate) fn work_kind(&self) -> WorkKind {
        use super::Queues::{Cooperative, Graph, Kernel, Transfer};
        // SAFETY: each of these effects has such parameters, and a configuration starts with its grid.
        let (what, size): (usize, usize) = unsafe {
            match (self.effect, self.launch_config()) {
                (Effect::Queue(Kernel | Cooperative, StreamArgument::At(40)), _) => {
                    (self.parameter(0), self.parameter::<u32>(GRID_IN_LAUNCH) as usize)
                }
                (_, Some(config)) => {
                    (self.parameter(FUNCTION_IN_LAUNCH_EX), *config.cast::<u32>() as usize)
                }
                (Effect::Queue(Graph, _), _) => (self.parameter(0), 0),
                (Effect::Queue(Transfer, StreamArgument::At(24)), _) => {
                    (0, self.parameter(SIZE_IN_TRANSFER))
                }
                _ => (0, 0),
            }
        };
        WorkKind(FxBuildHasher.hash_one((self.id, what, size.checked_ilog2())) as u32)
    }

    /// Whether it has launched a kernel that may start before the one ahead of it ends.
    #[inline]
    pub(crate) fn was_dependent_launch(&self) -> bool {
        let Some(config) = self.launch_config().filter(|_| self.succeeded()) else { return false };
        // SAFETY: the driver has accepted this configuration and its list of attributes.
        unsafe {
            let attributes: *const u32 = *config.byte_add(ATTRIBUTES_IN_LAUNCH_CONFIG).cast();
            let count: u32 = *config.byte_add(ATTRIBUTE_COUNT_IN_LAUNCH_CONFIG).cast();
            (0..count as usize).map(|n| attributes.byte_add(n * ATTRIBUTE_BYTES)).any(|attribute| {
                *attribute == PROGRAMMATIC_SERIALIZATION
                    && *attribute.byte_add(VALUE_IN_ATTRIBUTE) != 0
            })
        }
    }

    pub(crate) fn allocated_block(&self) -> Option<Block> {
        let Effect::Allocate(heap) = self.effect else { return None };
        let context = self.context().filter(|_| matches!(heap, Heap::Context | Heap::Pitched));
        // SAFETY: each heap's calls have such parameters, and the driver has used their pointers.
        self.succeeded().then(|| unsafe {
            let bytes = match heap {
                Heap::Pitched => (*self.parameter::<*const u64>(SIZE_IN_ALLOCATION))
                    .saturating_mul(self.parameter(HEIGHT_IN_ALLOCATION)),
                Heap::Physical
                    if *self
                        .parameter::<*const u32>(PROPERTIES_IN_ALLOCATION)
                        .byte_add(LOCATION_IN_PROPERTIES)
                        != ON_A_DEVICE =>
                {
                    0
                }
                _ => self.parameter(SIZE_IN_ALLOCATION),
            };
            (bytes > 0).then(|| Block {
                address: *self.parameter::<*const u64>(0),
                bytes,
                heap,
                context,
            })
        })?
    }

    pub(crate) fn freed_address(&self) -> Option<u64> {
        // SAFETY: it is the first parameter.
        matches!(self.effect, Effect::Free(_)).then(|| unsafe { self.parameter(0) })
    }

    /// The stream that it has created, and whether that is non-blocking.
    pub(crate) fn created_stream(&self) -> Option<(StreamHandle, bool)> {
        let Effect::CreateStream(flags) = self.effect else { return None };
        // SAFETY: the driver has written through the first parameter, and the table places the flags.
        self.succeeded().then(|| unsafe {
            let handle = StreamHandle::new(*self.parameter::<*const _>(0), StreamHandle::LEGACY);
            (handle, self.parameter::<u32>(flags) & NON_BLOCKING != 0)
        })
    }

    /// The executable graph that it has made, or that it acts on.
    pub(crate) fn executable(&self) -> Option<GraphHandle> {
        // SAFETY: the first parameter is one, or a pointer that the driver has written one through.
        unsafe {
            match self.effect {
                Effect::Instantiate => self.succeeded().then(|| *self.parameter::<*const _>(0)),
                Effect::Queue(super::Queues::Graph, _)
                | Effect::UpdateExec
                | Effect::EditExec
                | Effect::DestroyExec => Some(self.parameter(0)),
                _ => None,
            }
        }
    }

    /// The graph that an update takes its parameters from.
    pub(crate) fn updating_graph(&self) -> Option<GraphHandle> {
        // SAFETY: it is the second parameter.
        matches!(self.effect, Effect::UpdateExec).then(|| unsafe { self.parameter(8) })
    }

    pub(crate) fn given_context(&self) -> Option<ContextHandle> {
        let has_one = matches!(self.effect, Effect::DestroyContext | Effect::SyncGivenContext);
        // SAFETY: it is the first parameter.
        has_one.then(|| unsafe { self.parameter(0) })?
    }

    pub(crate) fn device(&self) -> Option<DeviceHandle> {
        let has_one = matches!(self.effect, Effect::ResetDevice | Effect::ReleaseDevice);
        // SAFETY: it is the first parameter.
        has_one.then(|| unsafe { self.parameter(0) })
    }
}

/// Returns the first status that matters.
pub(super) fn enable(call: &Functions, subscriber: usize) -> u32 {
    // SAFETY: the subscriber is ours, and no other thread has it yet.
    let enable = |domain, id| unsafe { (call.enable_callback)(1, subscriber, domain, id) };
    // Our own markers go through that twin, and so cost no callback.
    let is_wanted =
        |call: WatchedCall| !(call.per_thread && matches!(call.effect, Effect::Record(_)));
    for (id, _) in (0..).zip(&WATCHED_CALLS).filter(|(_, watched)| watched.is_some_and(is_wanted)) {
        // A CUPTI refuses the ids that are newer than it is.
        enable(DRIVER_DOMAIN, id);
    }
    enable(STATE_DOMAIN, FATAL_ERROR);
    let resources = [
        CONTEXT_CREATED,
        CONTEXT_DESTROY_STARTING,
        STREAM_DESTROY_STARTING,
        NODE_CREATED,
        NODE_DESTROY_STARTING,
        DEPENDENCY_CREATED,
        NODE_CLONED,
    ];
    let mut essential = resources.map(|id| enable(RESOURCE_DOMAIN, id)).into_iter();
    essential.find(|&status| status != 0).unwrap_or_else(|| enable(DRIVER_DOMAIN, LAUNCH_KERNEL))
}

pub(super) fn set_enabled(call: &Functions, subscriber: usize, id: u32, is_enabled: bool) {
    // SAFETY: the subscriber is ours, and callers take turns.
    unsafe { (call.enable_callback)(is_enabled.into(), subscriber, DRIVER_DOMAIN, id) };
}

pub(super) unsafe extern "C" fn on_callback<S: Subscriber>(
    _: *mut c_void,
    domain: u32,
    id: u32,
    data: *const c_void,
) {
    match (domain, WATCHED_CALLS.get(id as usize)) {
        (STATE_DOMAIN, _) if id == FATAL_ERROR => S::detached(),
        _ if data.is_null() => {}
        (DRIVER_DOMAIN, Some(&Some(WatchedCall { effect, per_thread }))) => {
            // SAFETY: this is the data of the driver domain, for the call that `id` names.
            let call = DriverCall { effect, id, per_thread, data: unsafe { &*data.cast() } };
            if call.data.site == API_ENTER { S::call_begins(&call) } else { S::call_returns(&call) }
        }
        (RESOURCE_DOMAIN, _) => {
            // SAFETY: this is the data of the resource domain, for the change that `id` names.
            if let Some(change) = unsafe { read_resource(id, &*data.cast()) } {
                S::resource_changes(change);
            }
        }
        _ => {}
    }
}

/// # Safety
///
/// `data` must be what CUPTI gave for `id`.
unsafe fn read_resource(id: u32, data: &ResourceData) -> Option<Resource> {
    // SAFETY: the descriptor of each of the nodes' callbacks is graph data.
    let graph = || unsafe { data.descriptor.as_ref() };
    Some(match id {
        CONTEXT_CREATED => Resource::ContextCreated,
        CONTEXT_DESTROY_STARTING => Resource::ContextEnds(data.context?),
        STREAM_DESTROY_STARTING => {
            Resource::StreamEnds(StreamHandle::new(data.stream, StreamHandle::LEGACY))
        }
        NODE_CREATED => Resource::NodeCreated { graph: graph()?.graph, node: graph()?.node },
        NODE_CLONED => {
            Resource::NodeCloned { node: graph()?.node, original: graph()?.original_node }
        }
        DEPENDENCY_CREATED => {
            Resource::NodeDepends { node: graph()?.node, on: graph()?.dependency }
        }
        NODE_DESTROY_STARTING => Resource::NodeEnds(graph()?.node),
        _ => return None,
    })
}
