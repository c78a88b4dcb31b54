//! CUPTI: callbacks that tell where work is queued, and activity records that tell when it ran.

mod callback;
mod calls;
mod hazards;
mod records;
mod search;
mod tracing;
mod watching;

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use callback::{DriverCall, Resource, Subscriber};
pub(crate) use calls::{Effect, Queues};
pub(crate) use records::{BUFFERS, Delivery, Record};

use super::NodeHandle;
use super::driver::Driver;
use super::library::{self, functions};
use crate::clock::Timestamp;

/// The records' layouts are known from this CUDA release on.
const OLDEST_MAJOR: u32 = 12;
const MULTIPLE_SUBSCRIBERS: u32 = 39;

functions!(Functions {
    get_version = "cuptiGetVersion"(*mut u32);
    get_result_string = "cuptiGetResultString"(u32, *mut *const c_char);
    get_timestamp = "cuptiGetTimestamp"(*mut u64);
    get_graph_node_id = "cuptiGetGraphNodeId"(NodeHandle, *mut u64);
    subscribe = "cuptiSubscribe"(*mut usize, callback::Callback, *mut c_void);
    unsubscribe = "cuptiUnsubscribe"(usize);
    finalize = "cuptiFinalize"();
    enable_callback = "cuptiEnableCallback"(u32, usize, u32, u32);
    register_buffers = "cuptiActivityRegisterCallbacks"(records::Request, records::Complete);
    activity_enable = "cuptiActivityEnable"(u32);
    activity_disable = "cuptiActivityDisable"(u32);
    flush_all = "cuptiActivityFlushAll"(u32);
    next_record = "cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const u8);
});

/// A libcupti that has taken us as its subscriber.
pub(crate) struct Cupti {
    call: Functions,
    version: u32,
    /// Zero while we are not subscribed.
    subscriber: AtomicUsize,
    switch: tracing::Switch,
    watch: watching::Watch,
    /// How far its clock was ahead of the host's when we subscribed.
    clock_offset: OnceLock<u64>,
}

impl Cupti {
    /// Starts reporting to `S`, with the first library that will. The error gives the cause and the fix.
    ///
    /// CUPTI waits here for any work that is already on the GPU.
    pub(crate) fn open<S: Subscriber>(
        driver: &Driver,
        chosen: Option<&Path>,
    ) -> Result<Self, String> {
        hazards::check_machine()?;
        let major = driver.version / 1000;
        let mut cause = match chosen {
            Some(path) => format!("{} did not load", path.display()),
            None => "libcupti was not found".to_owned(),
        };
        let mut tried = Vec::new();
        for path in search::candidates(major, chosen) {
            let cupti = match library::open(path.as_os_str()).map(Functions::resolve) {
                Some(Ok(call)) => Self::new(call),
                Some(Err(missing)) => {
                    cause = format!("{} lacks {missing}", path.display());
                    continue;
                }
                None => continue,
            };
            if cupti.major_version() < OLDEST_MAJOR.max(major.saturating_sub(1)) {
                cause = format!("{} is too old for this driver", path.display());
            } else if !tried.contains(&cupti.version) {
                tried.push(cupti.version);
                match cupti.subscribe::<S>() {
                    0 => return Ok(cupti),
                    MULTIPLE_SUBSCRIBERS => return Err(hazards::TAKEN.to_owned()),
                    error => cause = format!("CUPTI did not start ({})", cupti.error_name(error)),
                }
            }
        }
        Err(format!(
            "{cause}; install CUPTI {major} (it comes with the CUDA toolkit), or set \
             GPU_TIMED_CUPTI to its path"
        ))
    }

    fn new(call: Functions) -> Self {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (call.get_version)(&raw mut version) };
        let (subscriber, switch, watch, clock_offset) = Default::default();
        Self { call, version, subscriber, switch, watch, clock_offset }
    }

    /// The CUDA release that it belongs to.
    fn major_version(&self) -> u32 {
        // CUPTI counted its versions one by one until CUDA 13. CUDA 12.1 still says 18, as 11.8 does.
        match self.version {
            ..18 => 11,
            18..130_000 => 12,
            version => version / 10_000,
        }
    }

    fn error_name(&self, error: u32) -> String {
        library::error_name(error, self.call.get_result_string)
    }

    /// Returns CUPTI's status.
    pub(crate) fn subscribe<S: Subscriber>(&self) -> u32 {
        let (call, mut subscriber) = (&self.call, 0);
        // SAFETY: the pointer is to a local, and the callback stays loaded for the life of the process.
        let mut status = unsafe {
            (call.subscribe)(&raw mut subscriber, callback::on_callback::<S>, std::ptr::null_mut())
        };
        if status != 0 {
            return status;
        }
        self.subscriber.store(subscriber, Ordering::Release);
        status = callback::enable(call, subscriber);
        if status == 0 {
            // SAFETY: these callbacks, too, stay loaded.
            status = unsafe {
                (call.register_buffers)(records::on_request::<S>, records::on_complete::<S>)
            };
        }
        if status != 0 {
            self.unsubscribe();
        }
        self.check_version();
        self.check_timestamps();
        status
    }

    #[inline]
    pub(crate) fn is_subscribed(&self) -> bool {
        self.subscriber.load(Ordering::Acquire) != 0
    }

    pub(crate) fn unsubscribe(&self) {
        let subscriber = self.subscriber.swap(0, Ordering::AcqRel);
        if subscriber != 0 {
            // SAFETY: the subscriber is ours.
            unsafe { (self.call.unsubscribe)(subscriber) };
        }
    }

    /// For a CUPTI that has detached itself.
    pub(crate) fn abandon(&self) {
        self.subscriber.store(0, Ordering::Release);
    }

    /// Unsubscribes and ends CUPTI's thread.
    ///
    /// # Safety
    ///
    /// The GPU must be idle and its records flushed, no graph may exist, and no other thread may be
    /// calling into CUDA.
    pub(crate) unsafe fn finalize(&self) {
        self.unsubscribe();
        // SAFETY: the caller's promise.
        unsafe { (self.call.finalize)() };
    }

    /// Now, on the records' clock.
    #[inline]
    pub(crate) fn timestamp(&self) -> Timestamp {
        let mut now = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (self.call.get_timestamp)(&raw mut now) };
        Timestamp(now)
    }

    /// What records will call a node.
    ///
    /// # Safety
    ///
    /// The node must be alive.
    pub(crate) unsafe fn graph_node_id(&self, node: NodeHandle) -> u64 {
        let mut id = 0;
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe { (self.call.get_graph_node_id)(node, &raw mut id) };
        id
    }
}
