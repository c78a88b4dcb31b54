//! Decodes CUPTI's callbacks. They run inside the host's driver calls, and must not call CUDA.

use std::ffi::c_void;

use super::Functions;
use super::calls::{Effect, Queues, StreamArgument, WATCHED_CALLS, WatchedCall};
use crate::cuda::context::is_our_release;
use crate::cuda::{ContextHandle, DeviceHandle, StreamHandle};

const DRIVER_DOMAIN: u32 = 1;
const RESOURCE_DOMAIN: u32 = 3;
const CONTEXT_DESTROY_STARTING: u32 = 2;
const STREAM_DESTROY_STARTING: u32 = 4;
const API_ENTER: u32 = 0;
const LAUNCH_KERNEL: u32 = 307;
const STREAM_IN_LAUNCH_CONFIG: usize = 32;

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
    _context_uid: u32,
    _correlation_data: usize,
    correlation: u32,
}

/// `CUpti_ResourceData`.
#[repr(C)]
struct ResourceData {
    context: Option<ContextHandle>,
    stream: *mut c_void,
}

/// A driver call that queues something on a stream.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub(crate) queues: Queues,
    pub(crate) stream: StreamHandle,
    pub(crate) context: Option<ContextHandle>,
    /// Its records will carry this number.
    pub(crate) correlation: u32,
    pub(crate) succeeded: bool,
}

/// What the host has asked the driver to destroy.
#[derive(Clone, Copy)]
pub(crate) enum Teardown {
    Context(ContextHandle),
    PrimaryContextOf(DeviceHandle),
}

/// Takes notes, on the thread that calls the driver.
pub(crate) trait Watcher {
    /// Comes before any record with this number can exist.
    fn work_begins(correlation: u32);
    fn operation_returned(operation: Operation);
    fn queued_anywhere();
    fn capture_began(stream: StreamHandle, context: Option<ContextHandle>);
    fn capture_ended();
    fn stream_ends(stream: StreamHandle);
    /// The driver has not started on it, and holds no lock yet.
    fn teardown_requested(teardown: Teardown);
    fn release_requested(device: DeviceHandle);
    /// The driver has started, whatever the cause.
    fn context_ends(context: ContextHandle);
}

/// Returns the first status that matters.
pub(super) fn enable(call: &Functions, subscriber: usize) -> u32 {
    // SAFETY: the subscriber is ours, and no other thread has it yet.
    let enable = |domain, id| unsafe { (call.enable_callback)(1, subscriber, domain, id) };
    // Our own markers go through that twin, and so cost no callback.
    let is_wanted =
        |call: WatchedCall| !(call.per_thread && matches!(call.effect, Effect::Record(_)));
    for (id, _) in (0..).zip(&WATCHED_CALLS).filter(|(_, watched)| watched.is_some_and(is_wanted)) {
        // A CUPTI refuses the ids of calls that are newer than it is.
        enable(DRIVER_DOMAIN, id);
    }
    let essential = [
        (DRIVER_DOMAIN, LAUNCH_KERNEL),
        (RESOURCE_DOMAIN, CONTEXT_DESTROY_STARTING),
        (RESOURCE_DOMAIN, STREAM_DESTROY_STARTING),
    ];
    essential
        .into_iter()
        .map(|(domain, id)| enable(domain, id))
        .find(|&status| status != 0)
        .unwrap_or(0)
}

pub(super) unsafe extern "C" fn on_callback<W: Watcher>(
    _: *mut c_void,
    domain: u32,
    id: u32,
    data: *const c_void,
) {
    if data.is_null() || crate::process::is_forked_child() {
        return;
    }
    if domain == DRIVER_DOMAIN
        && let Some(&Some(call)) = WATCHED_CALLS.get(id as usize)
    {
        // SAFETY: this is the data of the driver domain, for the call that `id` names.
        unsafe { on_driver_call::<W>(call, &*data.cast()) };
    } else if domain == RESOURCE_DOMAIN {
        // SAFETY: this is the data of the resource domain.
        let resource = unsafe { &*data.cast::<ResourceData>() };
        match (id, resource.context) {
            (CONTEXT_DESTROY_STARTING, Some(context)) => W::context_ends(context),
            (STREAM_DESTROY_STARTING, _) => {
                W::stream_ends(StreamHandle::new(resource.stream, StreamHandle::LEGACY));
            }
            _ => {}
        }
    }
}

/// # Safety
///
/// `data` must be what CUPTI gave for `call`.
#[inline]
unsafe fn on_driver_call<W: Watcher>(call: WatchedCall, data: &CallData) {
    let CallData { parameters, context, correlation, .. } = *data;
    // SAFETY: the table gives the place of the stream among this call's parameters.
    let stream = |argument| unsafe { read_stream(parameters, argument, call.per_thread) };
    if data.site == API_ENTER {
        match call.effect {
            Effect::Queue(queues, _) if queues.is_work() => W::work_begins(correlation),
            Effect::DestroyStream => W::stream_ends(stream(StreamArgument::At(0))),
            Effect::DestroyContext => {
                // SAFETY: the one parameter is a context.
                if let Some(context) = unsafe { *parameters.cast::<Option<ContextHandle>>() } {
                    W::teardown_requested(Teardown::Context(context));
                }
            }
            Effect::ReleaseDevice if !is_our_release() => {
                // SAFETY: the one parameter is a device.

                W::release_requested(unsafe { *parameters.cast() });
            }
            Effect::ResetDevice => {
                // SAFETY: the one parameter is a device.
                W::teardown_requested(Teardown::PrimaryContextOf(unsafe { *parameters.cast() }));
            }
            _ => {}
        }
        return;
    }
    // SAFETY: on exit this points to the call's `CUresult`.
    let status = unsafe { data.status.as_ref() }.copied();
    let succeeded = status == Some(0);
    match call.effect {
        Effect::Queue(queues, argument) => {
            // A call that failed may have been given a bad pointer.
            let stream = stream(if succeeded { argument } else { StreamArgument::Implicit });
            W::operation_returned(Operation { queues, stream, context, correlation, succeeded });
        }
        Effect::QueueAnywhere => W::queued_anywhere(),
        Effect::BeginCapture if succeeded => {
            W::capture_began(stream(StreamArgument::At(0)), context);
        }
        Effect::EndCapture if status.is_some_and(|status| ENDS_A_CAPTURE.contains(&status)) => {
            W::capture_ended();
        }
        Effect::Record(argument) if stream(argument) == StreamHandle::LEGACY => {
            W::queued_anywhere();
        }
        _ => {}
    }
}

/// # Safety
///
/// `argument` must describe `parameters`.
#[inline]
unsafe fn read_stream(
    parameters: *const c_void,
    argument: StreamArgument,
    per_thread: bool,
) -> StreamHandle {
    // SAFETY: the caller vouches for the layout.
    let handle = unsafe {
        match argument {
            StreamArgument::At(offset) => *parameters.byte_add(offset.into()).cast(),
            StreamArgument::InConfig => {
                *(*parameters.cast::<*const c_void>()).byte_add(STREAM_IN_LAUNCH_CONFIG).cast()
            }
            StreamArgument::Implicit => std::ptr::null_mut(),
        }
    };
    StreamHandle::new(
        handle,
        if per_thread { StreamHandle::PER_THREAD } else { StreamHandle::LEGACY },
    )
}
