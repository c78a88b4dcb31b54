//! CUPTI: callbacks that tell where work is queued, and activity records that tell when it ran.

mod api;
mod callback;
mod calls;
mod hazards;
mod muting;
mod records;
mod search;
mod tracing;

use std::ffi::c_char;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

use libloading::Library;

pub(crate) use callback::{Block, DriverCall, Resource, Subscriber, WorkKind};
pub(crate) use calls::{Effect, Heap, Queues};
pub(crate) use records::{Activity, BUFFERS, Delivery, Record};

use self::api::Api;
use super::NodeHandle;
use super::driver::Driver;
use super::library::{self, functions};
use crate::clock::Timestamp;

/// The records' layouts are known from this CUDA release on.
const OLDEST_MAJOR: u32 = 12;
const MULTIPLE_SUBSCRIBERS: u32 = 39;
/// The first whose `cuptiFinalize` promises to do nothing while there are several subscribers.
const CUPTI_13_5: u32 = 130_500;
const FORKED_WHILE_SHARED: &str = "CUPTI cannot take them after a fork while another profiler may be \
    sharing it; use CUPTI 13.5 or later, and start other profilers after the fork";

functions!(Functions {
    get_version = "cuptiGetVersion"(*mut u32);
    get_result_string = "cuptiGetResultString"(u32, *mut *const c_char);
    get_graph_node_id = "cuptiGetGraphNodeId"(NodeHandle, *mut u64);
    unsubscribe = "cuptiUnsubscribe"(usize);
    finalize = "cuptiFinalize"();
    enable_callback = "cuptiEnableCallback"(u32, usize, u32, u32);
    flush_all = "cuptiActivityFlushAll"(u32);
});

/// A libcupti that has taken us as its subscriber.
pub(crate) struct Cupti {
    call: Functions,
    api: Api,
    version: u32,
    /// Zero while we are not subscribed.
    subscriber: AtomicUsize,
    is_shared: AtomicBool,
    /// The process that subscribed, and so has CUPTI's thread.
    subscribed_in: AtomicU32,
    switch: tracing::Switch,
    muted: muting::Muted,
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
            let cupti = match library::open(path.as_os_str()).map(Self::new) {
                Some(Ok(cupti)) => cupti,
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
            "{cause}; install CUPTI {major} (from the CUDA toolkit or pip), or set \
             GPU_TIMED_CUPTI to its path"
        ))
    }

    /// Fails with the name of a function that is missing.
    fn new(library: &'static Library) -> Result<Self, &'static str> {
        let call = Functions::resolve(library)?;
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (call.get_version)(&raw mut version) };
        let api = Api::resolve(library, version)?;
        let (subscriber, is_shared, subscribed_in, switch, muted, clock_offset) =
            Default::default();
        Ok(Self {
            call,
            api,
            version,
            subscriber,
            is_shared,
            subscribed_in,
            switch,
            muted,
            clock_offset,
        })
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

    /// Returns CUPTI's status. After a [`finalize`](Self::finalize) that left CUPTI running, the old
    /// subscription goes on.
    pub(crate) fn subscribe<S: Subscriber>(&self) -> u32 {
        if self.is_subscribed() {
            if self.subscribed_in.load(Ordering::Relaxed) != std::process::id() {
                self.refuse_tracing(FORKED_WHILE_SHARED.to_owned());
            }
            return 0;
        }
        let api::Subscription { handle, is_shared } = match self.api.subscribe::<S>() {
            Ok(subscription) => subscription,
            Err(status) => return status,
        };
        self.is_shared.store(is_shared, Ordering::Relaxed);
        self.subscribed_in.store(std::process::id(), Ordering::Relaxed);
        self.subscriber.store(handle, Ordering::Release);
        if !is_shared {
            self.api.shrink_device_buffers(handle);
        }
        self.muted.forget();
        let mut status = callback::enable(&self.call, handle);
        if status == 0 {
            status = self.api.register_buffers::<S>(handle);
        }
        if status != 0 {
            self.unsubscribe();
        }
        self.check_version();
        self.check_timestamps();
        status
    }

    #[inline]
    fn handle(&self) -> usize {
        self.subscriber.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn is_subscribed(&self) -> bool {
        self.handle() != 0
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

    /// Unsubscribes and ends CUPTI's thread, unless that could end another subscriber's session.
    ///
    /// # Safety
    ///
    /// The GPU must be idle and its records flushed, no graph may exist, and no other thread may be
    /// calling into CUDA.
    pub(crate) unsafe fn finalize(&self) {
        // A shared CUPTI must still count us, or it would take one other subscriber for its last.
        if !self.is_shared.load(Ordering::Relaxed) {
            self.unsubscribe();
        } else if self.version < CUPTI_13_5 {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe { (self.call.finalize)() };
        if self.is_subscribed() && !self.api.says_it_is_running() {
            self.abandon();
        }
        if !self.is_subscribed() {
            BUFFERS.take_back_all();
        }
    }

    /// Now, on the records' clock.
    #[inline]
    pub(crate) fn timestamp(&self) -> Timestamp {
        Timestamp(self.api.timestamp(self.handle()))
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
