//! Activity buffers: asked for inside a launch, and handed back on a worker thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard};

use super::hazards::refuse_in_first_release;
use super::record::{Activity, Record, size_of_kind};
use super::{INVALID_OPERATION, INVALID_PARAMETER, MAX_LIMIT_REACHED, worker};
use crate::entry::{as_callback, check_caller, refuse_forked_child};
use crate::error::{Code, misuse};
use crate::memory::Address;
use crate::state::Handle;

type Request = unsafe extern "C" fn(buffer: &mut Address, size: &mut usize, most: &mut usize);
type Complete = unsafe extern "C" fn(Handle, stream: u32, Address, size: usize, valid: usize);

static ENABLED_KINDS: AtomicU64 = AtomicU64::new(0);

struct Buffer {
    address: Address,
    size: usize,
    used: usize,
    records: Vec<Record>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flush {
    /// Full buffers whose work has finished. CUPTI does this by itself.
    Full,
    /// All buffers whose work has finished.
    Finished,
    Forced,
}

impl Activity {
    pub fn is_enabled(self) -> bool {
        ENABLED_KINDS.load(Relaxed) >> self.kind() & 1 == 1
    }
}

impl Buffer {
    fn request(request: Request) -> Option<Self> {
        let (mut address, mut size, mut most_records) = (0, 0, 0);
        // SAFETY: the client registered this function for this purpose.
        as_callback(|| unsafe { request(&mut address, &mut size, &mut most_records) });
        if address % 8 != 0 {
            misuse("an activity buffer is not aligned to 8 bytes");
        }
        (address != 0).then_some(Self { address, size, used: 0, records: Vec::new() })
    }

    fn hand_back(self, complete: Complete) {
        let has_fault = self.records.iter().any(|record| record.end.is_never());
        // SAFETY: the client lent these bytes until `complete` is called.
        let mut rest =
            unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size) };
        for record in &self.records {
            let bytes = rest.split_off_mut(..record.size()).expect("it had room");
            record.write(bytes, !has_fault && record.end.is_reached());
        }
        // SAFETY: the client registered this function for this purpose.
        as_callback(|| unsafe { complete(0, 0, self.address, self.size, self.used) });
    }
}

fn callbacks() -> MutexGuard<'static, Option<(Request, Complete)>> {
    static CALLBACKS: Mutex<Option<(Request, Complete)>> = Mutex::new(None);
    CALLBACKS.lock().expect("a panic in a C function aborts")
}

/// Stops tracing. Buffers that are out are never handed back.
pub fn detach() {
    ENABLED_KINDS.store(0, Relaxed);
    *callbacks() = None;
    buffers().clear();
}

/// The last one is being filled.
fn buffers() -> MutexGuard<'static, Vec<Buffer>> {
    static BUFFERS: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());
    BUFFERS.lock().expect("a panic in a C function aborts")
}

fn take_buffers(flush: Flush) -> Vec<Buffer> {
    let mut buffers = buffers();
    let end = buffers.len().saturating_sub((flush == Flush::Full).into());
    let is_due = |buffer: &mut Buffer| {
        flush == Flush::Forced || buffer.records.iter().all(|record| record.end.is_reached())
    };
    buffers.extract_if(..end, is_due).collect()
}

/// Asks the worker to flush. It drops `done` afterwards.
fn start_flush(flush: Flush, done: Option<Sender<()>>) {
    worker::run(move || {
        let registered = *callbacks();
        if let Some((_, complete)) = registered {
            for buffer in take_buffers(flush) {
                buffer.hand_back(complete);
            }
        }
        drop(done);
    });
}

/// Keeps `records` until their buffer is flushed. They are dropped if the client has no room.
pub fn deliver_later(records: Vec<Record>) {
    let Some((request, _)) = *callbacks() else {
        return;
    };
    for record in records {
        let has_room = |buffer: &Buffer| buffer.used + record.size() <= buffer.size;
        let mut open = buffers();
        if !open.last().is_some_and(has_room) {
            drop(open);
            let fresh = Buffer::request(request);
            open = buffers();
            open.extend(fresh);
            start_flush(Flush::Full, None);
        }
        if let Some(buffer) = open.last_mut().filter(|buffer| has_room(buffer)) {
            buffer.used += record.size();
            buffer.records.push(record);
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuptiActivityRegisterCallbacks(request: Request, complete: Complete) -> Code {
    check_caller("cuptiActivityRegisterCallbacks");
    *callbacks() = Some((request, complete));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityEnable(kind: u32) -> Code {
    refuse_forked_child("cuptiActivityEnable");
    worker::refuse_orphan();
    let bit = 1_u64.checked_shl(kind);
    bit.map(|bit| ENABLED_KINDS.fetch_or(bit, Relaxed)).map_or(INVALID_PARAMETER, |_| 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityDisable(kind: u32) -> Code {
    check_caller("cuptiActivityDisable");
    refuse_in_first_release("cuptiActivityDisable");
    let bit = 1_u64.checked_shl(kind);
    bit.map(|bit| ENABLED_KINDS.fetch_and(!bit, Relaxed)).map_or(INVALID_PARAMETER, |_| 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityFlushAll(flags: u32) -> Code {
    check_caller("cuptiActivityFlushAll");
    refuse_in_first_release("cuptiActivityFlushAll");
    if callbacks().is_none() {
        return INVALID_OPERATION;
    }
    let flush = [Flush::Finished, Flush::Forced][flags as usize & 1];
    let (done, flushed) = channel();
    start_flush(flush, Some(done));
    let _ = flushed.recv();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityGetNextRecord(
    buffer: Address,
    valid: usize,
    record: &mut Address,
) -> Code {
    let next = match *record {
        0 => buffer,
        // SAFETY: the caller passes the previous record, which begins with its kind.
        previous => previous + size_of_kind(unsafe { *(previous as *const u32) }),
    };
    if next >= buffer + valid {
        return MAX_LIMIT_REACHED;
    }
    *record = next;
    0
}
