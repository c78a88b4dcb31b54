//! CUPTI's activity records: lending it buffers, and reading what comes back.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashSet;

use super::Subscriber;
use crate::clock::{Interval, Timestamp};
use crate::cuda::DeviceHandle;
use crate::limits;
use crate::sync::lock;

const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const CONCURRENT_KERNEL: u32 = 10;
const PEER_MEMCPY: u32 = 22;
const NO_MORE_RECORDS: u32 = 12;
/// Not `GRAPH_TRACE`: turning that on makes graphs that already exist crash at their next launch.
pub(super) const KINDS: [u32; 4] = [CONCURRENT_KERNEL, MEMCPY, MEMSET, PEER_MEMCPY];

/// A buffer comes back only when all its records are complete, so small ones come back sooner.
const BUFFER_BYTES: usize = 32 * 1024;
const RECORD_BYTES: usize = 200;
const SPARE_BUFFERS: usize = 32;

/// One kernel, copy or memset.
#[derive(Clone, Default)]
pub(crate) struct Record {
    pub(crate) correlation: u32,
    /// `None` if CUPTI could not time it.
    pub(crate) interval: Option<Interval>,
    pub(crate) device: DeviceHandle,
    /// Zero outside a graph.
    pub(crate) graph_node: u64,
    pub(crate) name: Arc<str>,
    pub(crate) activity: Activity,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Activity {
    #[default]
    Kernel,
    /// Of so many bytes.
    Copy(u64),
    Memset,
}

/// What has come back since the last delivery.
#[derive(Default)]
pub(crate) struct Delivery {
    pub(crate) records: Vec<Record>,
    /// Work that was queued when [`Buffers::lent`] was at most this has all its records.
    pub(crate) complete_through: u32,
    /// For work that was queued when it was at most this, some may have been lost.
    pub(crate) damaged_through: u32,
}

/// Words, because records need 8-byte alignment.
type Buffer = Vec<u64>;

/// A static, because CUPTI gives the buffer callbacks no pointer of ours.
pub(crate) static BUFFERS: LazyLock<Buffers> = LazyLock::new(Buffers::default);

#[derive(Default)]
pub(crate) struct Buffers {
    lent: AtomicU32,
    /// The length of [`State::out`].
    out: AtomicUsize,
    state: Mutex<State>,
    names: Mutex<FxHashSet<Arc<str>>>,
}

#[derive(Default)]
struct State {
    out: BTreeMap<u32, Buffer>,
    spare: Vec<Buffer>,
    damaged_through: u32,
    records: Vec<Record>,
}

impl Buffers {
    /// How many CUPTI has asked for so far.
    #[inline]
    pub(crate) fn lent(&self) -> u32 {
        self.lent.load(Ordering::Acquire)
    }

    /// For a CUPTI that has been finalized, and so will return none.
    pub(super) fn take_back_all(&self) {
        lock(&self.state).out.clear();
        self.out.store(0, Ordering::Relaxed);
    }

    /// About how many records CUPTI is holding.
    pub(crate) fn records_out(&self) -> usize {
        self.out.load(Ordering::Relaxed) * (BUFFER_BYTES / RECORD_BYTES)
    }

    pub(crate) fn take_delivery(&self) -> Delivery {
        let mut state = lock(&self.state);
        Delivery {
            records: std::mem::take(&mut state.records),
            complete_through: state.out.keys().next().map_or(self.lent(), |oldest| oldest - 1),
            damaged_through: state.damaged_through,
        }
    }

    fn intern(&self, name: &str) -> Arc<str> {
        let mut names = lock(&self.names);
        let fits = names.len() < limits::KERNEL_NAMES || names.contains(name);
        let name = if fits { name } else { "(other kernels)" };
        names.get(name).cloned().unwrap_or_else(|| {
            let name: Arc<str> = name.into();
            names.insert(Arc::clone(&name));
            name
        })
    }
}

pub(super) unsafe extern "C" fn on_request<S: Subscriber>(
    start: *mut *mut u8,
    bytes: *mut usize,
    most: *mut usize,
) {
    // SAFETY: CUPTI gives three valid pointers, and takes a null buffer as a refusal.
    unsafe { (*start, *bytes, *most) = (std::ptr::null_mut(), 0, 0) };
    S::with_cupti(|_| {
        let mut state = lock(&BUFFERS.state);
        let mut buffer = state.spare.pop().unwrap_or_else(|| vec![0; BUFFER_BYTES / 8]);
        // SAFETY: as above, and the buffer stays in `out` until it comes back.
        unsafe { (*start, *bytes) = (buffer.as_mut_ptr().cast(), BUFFER_BYTES) };
        state.out.insert(BUFFERS.lent.fetch_add(1, Ordering::AcqRel) + 1, buffer);
        BUFFERS.out.store(state.out.len(), Ordering::Relaxed);
    });
}

/// # Safety
///
/// CUPTI must be handing the buffer back, with `used` bytes filled.
pub(super) unsafe fn on_complete<S: Subscriber>(start: *mut u8, used: usize) {
    S::with_cupti(|cupti| {
        let mut records = Vec::new();
        // SAFETY: it is only given what CUPTI says is a record.
        let keep = |record| records.extend(unsafe { read(record) });
        let status = match used {
            0 => NO_MORE_RECORDS,
            // SAFETY: the caller's promise.
            _ => unsafe { cupti.api.for_each_record(cupti.handle(), start, used, keep) },
        };
        cupti.check_timestamps();
        let now = cupti.timestamp();
        records.retain(|record: &Record| {
            !cupti.has_lost_buffers()
                && record.interval.is_none_or(|(_, end)| cupti.check_clock(end, now))
        });
        let mut state = lock(&BUFFERS.state);
        state.records.append(&mut records);
        if status != NO_MORE_RECORDS {
            state.damaged_through = BUFFERS.lent();
        }
        let serial =
            state.out.iter().find(|(_, out)| out.as_ptr().cast() == start).map(|(&n, _)| n);
        let buffer = serial.and_then(|serial| state.out.remove(&serial));
        BUFFERS.out.store(state.out.len(), Ordering::Relaxed);
        if state.spare.len() < SPARE_BUFFERS {
            state.spare.extend(buffer);
        }
    });
}

/// Reads the fields whose places are the same in every version of these records in CUPTI 12 and 13.
///
/// # Safety
///
/// `record` must point to an activity record.
unsafe fn read(record: *const u8) -> Option<Record> {
    // SAFETY: every offset below lies inside a record of the kind that it is used for.
    let word = |offset| unsafe { record.add(offset).cast::<u32>().read_unaligned() };
    // SAFETY: as above.
    let long = |offset| unsafe { record.add(offset).cast::<u64>().read_unaligned() };
    let kind = word(0);
    let (device, correlation, graph_node) = match kind {
        CONCURRENT_KERNEL => (40, 92, 144),
        MEMCPY | MEMSET => (32, 44, 64),
        PEER_MEMCPY => (32, 60, 72),
        _ => return None,
    };
    let intern = |name: &str| BUFFERS.intern(name);
    let name = match kind {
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
    };
    let activity = match kind {
        CONCURRENT_KERNEL => Activity::Kernel,
        MEMSET => Activity::Memset,
        _ => Activity::Copy(long(8)),
    };
    let (start, end) = (long(16), long(24));
    Some(Record {
        correlation: word(correlation),
        interval: (start != 0 && end > start).then_some((Timestamp(start), Timestamp(end))),
        device: DeviceHandle(word(device)),
        graph_node: long(graph_node),
        name,
        activity,
    })
}
