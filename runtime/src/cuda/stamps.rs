//! Timestamps from inside CUDA graphs, where an event would keep only the last replay.
//!
//! A one-thread kernel (`stamp.ptx`) appends the GPU's time to a ring in host memory.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::context::Context;
use super::stream::LiveStream;
use crate::report::{Nanos, Reason};
use crate::sync::lock;

const PTX: &str = concat!(include_str!("stamp.ptx"), "\0");
const SLOT_BITS: u32 = 18;
const SLOTS: u64 = 1 << SLOT_BITS;
const LAP_BITS: u32 = 16;
const SET_DEPENDENCIES: u32 = 1;
const HOST_REGISTER_DEVICEMAP: u32 = 2;

/// The driver unregisters a dying context's memory some time after it stops answering for it.
const TEARDOWN_ALLOWANCE: Duration = Duration::from_secs(5);

/// Rings that the collector has yet to take over.
static NEW_RINGS: Mutex<Vec<StampRing>> = Mutex::new(Vec::new());

/// The stamp kernel in one context. It is never unloaded, since a graph may be replayed at any time.
pub(super) struct StampKernel {
    function: usize,
    ring: u64,
}

/// One run of the stamp kernel.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    /// The 48 bits that it was captured with.
    pub(crate) tag: u64,
    /// The low 48 bits of the GPU's clock, at the top of the word so that differences wrap.
    time: u64,
}

impl Stamp {
    pub(crate) fn since(self, start: Self) -> Nanos {
        Nanos(self.time.wrapping_sub(start.time) >> LAP_BITS)
    }
}

/// Registering pins whole pages, of up to 64 KiB, so the ring shares none with the host's data.
#[repr(C, align(65536))]
struct Page([[AtomicU64; 2]; Self::ENTRIES]);

impl Page {
    const ENTRIES: usize = 4096;
}

/// The reading end of a context's ring. It must not be dropped until [`is_spent`](Self::is_spent).
pub(crate) struct StampRing {
    pub(crate) context: &'static Context,
    pages: Box<[Page]>,
    next: u64,
    gone_since: Option<Instant>,
}

impl StampRing {
    pub(crate) fn take_new() -> Vec<Self> {
        std::mem::take(&mut lock(&NEW_RINGS))
    }

    /// The next stamp, or how many were overwritten before they could be read.
    pub(crate) fn pop(&mut self) -> Option<Result<Stamp, u64>> {
        let slot = (self.next % SLOTS) as usize;
        let entry = &self.pages[slot / Page::ENTRIES].0[slot % Page::ENTRIES];
        let [time, tag] = entry.each_ref().map(|word| word.load(Ordering::Acquire));
        if time as u16 != tag as u16 {
            return None;
        }
        let expected_lap = ((self.next >> SLOT_BITS) + 1) as u16;
        match (tag as u16).wrapping_sub(expected_lap).cast_signed() {
            ..0 => None,
            0 => {
                self.next += 1;
                Some(Ok(Stamp { tag: tag >> LAP_BITS, time: time >> LAP_BITS << LAP_BITS }))
            }
            laps_ahead => {
                // The oldest entry that may have survived is the one after this, a lap back.
                let lost = (laps_ahead as u64 - 1) * SLOTS + 1;
                self.next += lost;
                Some(Err(lost))
            }
        }
    }

    /// Whether the memory can be freed. Only the end of a primary context is sure to unregister it:
    /// any other may be a green context, whose registrations belong to the primary one.
    pub(crate) fn is_spent(&mut self) -> bool {
        self.context.is_primary
            && !self.context.exists()
            && self.gone_since.get_or_insert_with(Instant::now).elapsed() > TEARDOWN_ALLOWANCE
    }
}

impl StampKernel {
    /// The context must be current.
    fn load(context: &'static Context) -> Result<Self, Reason> {
        let (driver, call) = (context.driver, &context.driver.call);
        // SAFETY: the pointer is to a local, and the PTX ends in a NUL.
        let module =
            driver.get(|module| unsafe { (call.module_load_data)(module, PTX.as_ptr().cast()) })?;
        // SAFETY: the pointer is to a local, and the module was just loaded.
        let function = driver.get(|function| unsafe {
            (call.module_get_function)(function, module, c"gpu_timed_stamp".as_ptr())
        })?;

        let mut pages = Box::<[Page]>::new_uninit_slice(SLOTS as usize / Page::ENTRIES);
        // SAFETY: all zeros is a valid page. A page is too large to be made on a small stack.
        let pages = unsafe {
            pages.as_mut_ptr().write_bytes(0, pages.len());
            pages.assume_init()
        };
        let (memory, bytes) = (pages.as_ptr().cast_mut().cast::<c_void>(), size_of_val(&*pages));
        // SAFETY: the ring keeps the memory until the context is gone, and reads it atomically.
        driver.check(unsafe { (call.host_register)(memory, bytes, HOST_REGISTER_DEVICEMAP) })?;
        lock(&NEW_RINGS).push(StampRing { context, pages, next: 0, gone_since: None });
        // SAFETY: the pointer is to a local, and the memory was just registered.
        let ring = driver.get(|ring| unsafe { (call.host_get_device_pointer)(ring, memory, 0) })?;
        Ok(Self { function, ring })
    }
}

/// What a start stamp did to the dependencies of a stream that may be a fork of the capture.
///
/// The host joins a fork by an event that it may record before our end stamp, and a capture with
/// an unjoined node fails. So the stamps are taken out of the stream's dependencies again.
pub(crate) struct Fork {
    before: Vec<usize>,
    start_stamp: Vec<usize>,
}

impl LiveStream<'_> {
    /// Adds a stamp with the low 48 bits of `tag` to the graph that this stream is capturing.
    pub(crate) fn stamp_start(&self, tag: u64, may_be_fork: bool) -> Result<Option<Fork>, Reason> {
        let before = may_be_fork.then(|| self.dependencies()).transpose()?;
        self.stamp(tag)?;
        before.map(|before| Ok(Fork { before, start_stamp: self.dependencies()? })).transpose()
    }

    pub(crate) fn stamp_end(&self, tag: u64, fork: Option<&Fork>) -> Result<(), Reason> {
        let Some(Fork { before, start_stamp }) = fork else { return self.stamp(tag) };
        let mut hosts = self.dependencies()?;
        if let Some(place) = hosts.iter().position(|node| start_stamp.contains(node)) {
            hosts.remove(place);
            hosts.extend(before);
            hosts.sort_unstable();
            hosts.dedup();
        }
        let stamped = self.stamp(tag);
        self.call(|driver| {
            let set = driver.call.capture_set_dependencies;
            // SAFETY: the stream is alive, and the nodes are from the graph that it is capturing.
            driver.check(unsafe { set(self.handle, hosts.as_ptr(), hosts.len(), SET_DEPENDENCIES) })
        })?;
        stamped
    }

    /// The nodes that the next one captured on this stream will wait for.
    fn dependencies(&self) -> Result<Vec<usize>, Reason> {
        self.call(|driver| {
            let (mut state, mut nodes) = (0, std::ptr::null());
            // SAFETY: the stream is alive, and each pointer is to a local or may be null.
            let count = driver.get(|count| unsafe {
                (driver.call.capture_get_info)(
                    self.handle,
                    &raw mut state,
                    null_mut(),
                    null_mut(),
                    &raw mut nodes,
                    count,
                )
            })?;
            if count == 0 || nodes.is_null() {
                return Ok(Vec::new());
            }
            // SAFETY: the driver's array is valid until the next call on the stream.
            Ok(unsafe { std::slice::from_raw_parts(nodes, count) }.to_vec())
        })
    }

    fn stamp(&self, mut tag: u64) -> Result<(), Reason> {
        let context = self.live.context;
        let driver = context.driver;
        driver.within(context.handle, || {
            let load = || driver.relaxed(|| StampKernel::load(context));
            let &StampKernel { function, mut ring } =
                context.stamp_kernel.get_or_init(load).as_ref().map_err(|&reason| reason)?;
            let mut arguments = [(&raw mut ring).cast::<c_void>(), (&raw mut tag).cast()];
            let (launch, arguments) = (driver.call.launch_kernel, arguments.as_mut_ptr());
            // SAFETY: the stream and the kernel are alive, and the arguments match the kernel's.
            driver.check(unsafe {
                launch(function, 1, 1, 1, 1, 1, 1, 0, self.handle, arguments, null_mut())
            })
        })
    }
}
