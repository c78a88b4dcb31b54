//! CUPTI's activity records: turning them on, lending it buffers, and reading what comes back.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{CUPTI, Cupti};
use crate::cuda::DeviceHandle;
use crate::limits;
use crate::sync::lock;

const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const CONCURRENT_KERNEL: u32 = 10;
const PEER_MEMCPY: u32 = 22;
const NO_MORE_RECORDS: u32 = 12;
/// Not `GRAPH_TRACE`: turning that on makes graphs that already exist crash at their next launch.
const KINDS: [u32; 4] = [CONCURRENT_KERNEL, MEMCPY, MEMSET, PEER_MEMCPY];

/// A buffer comes back only when all its records are complete, so small ones come back sooner.
const BUFFER_BYTES: usize = 32 * 1024;
const SPARE_BUFFERS: usize = 32;

pub(super) type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub(super) type Complete = unsafe extern "C" fn(usize, u32, *mut u8, usize, usize);

/// One kernel, copy or memset.
pub(crate) struct Record {
    pub(crate) correlation: u32,
    /// On CUPTI's clock. `None` if CUPTI could not time it.
    pub(crate) interval: Option<(u64, u64)>,
    pub(crate) device: DeviceHandle,

    pub(crate) name: Option<Arc<str>>,
}

/// What has come back since the last delivery.
pub(crate) struct Delivery {
    pub(crate) records: Vec<Record>,
    /// Work that was queued when [`Cupti::buffers_lent`] was at most this has all its records.
    pub(crate) complete_through: u64,
    /// For work that was queued when it was at most this, some may have been lost.
    pub(crate) damaged_through: u64,
}

/// Words, because records need 8-byte alignment.
type Buffer = Vec<u64>;

struct Buffers {
    lent: BTreeMap<u64, Buffer>,
    spare: Vec<Buffer>,
    damaged_through: u64,
    records: Vec<Record>,
}

static LENT_SO_FAR: AtomicU64 = AtomicU64::new(0);
static BUFFERS: Mutex<Buffers> = Mutex::new(Buffers {
    lent: BTreeMap::new(),
    spare: Vec::new(),
    damaged_through: 0,
    records: Vec::new(),
});
static NAMES: Mutex<FxHashSet<Arc<str>>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));

/// Records are on or off for the whole process.
struct RecordSwitch {
    users: usize,
    on: bool,
}

static SWITCH: Mutex<RecordSwitch> = Mutex::new(RecordSwitch { users: 0, on: false });

impl Cupti {
    /// Turns records on until a matching [`leave_records`](Self::leave_records), if CUPTI can.
    pub(crate) fn use_records(&self) -> bool {
        let mut switch = lock(&SWITCH);
        if !switch.on {
            // SAFETY: the buffer callbacks are registered.
            switch.on = KINDS.iter().all(|&kind| unsafe { (self.call.activity_enable)(kind) } == 0);
            if !switch.on {
                self.disable();
            }
        }
        switch.users += usize::from(switch.on);
        switch.on
    }

    /// Does not call CUPTI, so a callback may use it. Records stay on for now.
    pub(crate) fn leave_records() {
        lock(&SWITCH).users -= 1;
    }

    /// Turns records off if nobody uses them. Returns whether they are still on.
    pub(crate) fn stop_unused_records(&self) -> bool {
        let mut switch = lock(&SWITCH);
        if switch.on && switch.users == 0 {
            self.disable();
            switch.on = false;
        }
        switch.on
    }

    fn disable(&self) {
        for kind in KINDS {
            // SAFETY: any valid kind may be disabled at any time.
            unsafe { (self.call.activity_disable)(kind) };
        }
    }

    #[inline]
    pub(crate) fn buffers_lent() -> u64 {
        LENT_SO_FAR.load(Ordering::Acquire)
    }

    /// Asks for the buffers whose work has finished, or with `forced` for all. Never waits for the GPU.
    pub(crate) fn flush(&self, forced: bool) {
        // SAFETY: the buffer callbacks are registered, and we are not inside a callback.
        unsafe { (self.call.flush_all)(forced.into()) };
    }

    pub(crate) fn take_delivery() -> Delivery {
        let mut buffers = lock(&BUFFERS);
        let oldest_out = buffers.lent.keys().next();
        let complete_through = oldest_out.map_or_else(Self::buffers_lent, |oldest| oldest - 1);
        Delivery {
            records: std::mem::take(&mut buffers.records),
            complete_through,
            damaged_through: buffers.damaged_through,
        }
    }

    /// Now, on the records' clock.
    pub(crate) fn timestamp(&self) -> u64 {
        let mut now = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (self.call.get_timestamp)(&raw mut now) };
        now
    }
}

pub(super) unsafe extern "C" fn on_request(
    start: *mut *mut u8,
    bytes: *mut usize,
    most: *mut usize,
) {
    if crate::process::is_forked_child() {
        // SAFETY: CUPTI gives valid pointers, and takes a null buffer as a refusal.
        unsafe { (*start, *bytes, *most) = (std::ptr::null_mut(), 0, 0) };
        return;
    }
    let mut buffers = lock(&BUFFERS);
    let mut buffer = buffers.spare.pop().unwrap_or_else(|| vec![0; BUFFER_BYTES / 8]);
    // SAFETY: CUPTI gives three valid pointers, and the buffer stays in `lent` until it comes back.
    unsafe { (*start, *bytes, *most) = (buffer.as_mut_ptr().cast(), BUFFER_BYTES, 0) };
    buffers.lent.insert(LENT_SO_FAR.fetch_add(1, Ordering::AcqRel) + 1, buffer);
}

pub(super) unsafe extern "C" fn on_complete(
    _: usize,
    _: u32,
    start: *mut u8,
    _: usize,
    used: usize,
) {
    let Some(cupti) = CUPTI.get().filter(|_| !crate::process::is_forked_child()) else {
        return;
    };
    let mut records = Vec::new();
    let mut record = std::ptr::null();
    let mut status = if used == 0 { NO_MORE_RECORDS } else { 0 };
    while status == 0 {
        // SAFETY: CUPTI walks the buffer that it has just filled.
        status = unsafe { (cupti.call.next_record)(start, used, &raw mut record) };
        if status == 0 {
            // SAFETY: CUPTI has pointed it at a record.
            records.extend(unsafe { read(record, cupti.keeps_names) });
        }
    }
    let mut buffers = lock(&BUFFERS);
    buffers.records.append(&mut records);
    if status != NO_MORE_RECORDS {
        buffers.damaged_through = Cupti::buffers_lent();
    }
    let serial =
        buffers.lent.iter().find(|(_, lent)| lent.as_ptr().cast() == start).map(|(&n, _)| n);
    let buffer = serial.and_then(|serial| buffers.lent.remove(&serial));
    if buffers.spare.len() < SPARE_BUFFERS {
        buffers.spare.extend(buffer);
    }
}

/// Reads the fields whose places are the same in every version of these records in CUPTI 12 and 13.
///
/// # Safety
///
/// `record` must point to an activity record.
unsafe fn read(record: *const u8, with_name: bool) -> Option<Record> {
    // SAFETY: every offset below lies inside a record of the kind that it is used for.
    let word = |offset| unsafe { record.add(offset).cast::<u32>().read_unaligned() };
    // SAFETY: as above.
    let long = |offset| unsafe { record.add(offset).cast::<u64>().read_unaligned() };
    let kind = word(0);
    let (device, correlation) = match kind {
        CONCURRENT_KERNEL => (40, 92),
        MEMCPY | MEMSET => (32, 44),
        PEER_MEMCPY => (32, 60),
        _ => return None,
    };
    let name = with_name.then(|| match kind {
        CONCURRENT_KERNEL => {
            let name = std::ptr::with_exposed_provenance::<c_char>(long(104) as usize);
            let name = if name.is_null() {
                c"(unnamed kernel)"
            } else {
                // SAFETY: a kernel's name is a C string that CUPTI shares between its records.
                unsafe { CStr::from_ptr(name) }
            };
            intern(&name.to_string_lossy())
        }
        MEMSET => intern("memset"),
        _ => intern(match word(4).to_ne_bytes()[0] {
            1 | 3 => "copy host to device",
            2 | 4 => "copy device to host",
            9 => "copy host to host",
            10 => "copy between devices",
            _ => "copy within device",
        }),
    });
    let (start, end) = (long(16), long(24));
    Some(Record {
        correlation: word(correlation),
        interval: (start != 0 && end > start).then_some((start, end)),
        device: DeviceHandle(word(device)),

        name,
    })
}

fn intern(name: &str) -> Arc<str> {
    let mut names = lock(&NAMES);
    let fits = names.len() < limits::KERNEL_NAMES || names.contains(name);
    let name = if fits { name } else { "(other kernels)" };
    names.get(name).cloned().unwrap_or_else(|| {
        let name: Arc<str> = name.into();
        names.insert(Arc::clone(&name));
        name
    })
}
