//! Activity buffers: asked for inside a launch, and handed back on a worker thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard};

use super::hazards::refuse_in_first_release;
use super::record::{Activity, Record, size_of_kind};
use super::subscribers::{SEATS, first_version, second_version};
use super::{INVALID_OPERATION, INVALID_PARAMETER, MAX_LIMIT_REACHED, worker};
use crate::entry::{as_callback, check_caller, refuse_forked_child};
use crate::error::{Code, misuse};
use crate::memory::Address;
use crate::state::Handle;

type Request = unsafe extern "C" fn(buffer: &mut Address, size: &mut usize, most: &mut usize);
type Complete = unsafe extern "C" fn(Handle, stream: u32, Address, size: usize, valid: usize);
type RequestV2 = unsafe extern "C" fn(&mut Address, &mut usize, &mut usize, info: &Info);
type CompleteV2 = unsafe extern "C" fn(Address, size: usize, valid: usize, info: &Info);

/// The start of either callback's information, which is its own size.
type Info = usize;

#[derive(Clone, Copy)]
pub enum Callbacks {
    First(Request, Complete),
    Second(RequestV2, CompleteV2),
}

/// Each seat has its own kinds, callbacks and buffers.
static ENABLED_KINDS: [AtomicU64; SEATS] = [const { AtomicU64::new(0) }; SEATS];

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
        (0..SEATS).any(|seat| self.is_enabled_for(seat))
    }

    fn is_enabled_for(self, seat: usize) -> bool {
        ENABLED_KINDS[seat].load(Relaxed) >> self.kind() & 1 == 1
    }
}

impl Buffer {
    fn request(callbacks: Callbacks) -> Option<Self> {
        let (mut address, mut size, mut most_records) = (0, 0, 0);
        // SAFETY: the client registered this function for this purpose.
        as_callback(|| unsafe {
            match callbacks {
                Callbacks::First(request, _) => request(&mut address, &mut size, &mut most_records),
                Callbacks::Second(request, _) => {
                    request(&mut address, &mut size, &mut most_records, &size_of::<Info>());
                }
            }
        });
        if address % 8 != 0 {
            misuse("an activity buffer is not aligned to 8 bytes");
        }
        (address != 0).then_some(Self { address, size, used: 0, records: Vec::new() })
    }

    fn hand_back(self, callbacks: Callbacks) {
        let has_fault = self.records.iter().any(|record| record.end.is_never());
        // SAFETY: the client lent these bytes until `complete` is called.
        let mut rest =
            unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size) };
        for record in &self.records {
            let bytes = rest.split_off_mut(..record.size()).expect("it had room");
            record.write(bytes, !has_fault && record.end.is_reached());
        }
        // SAFETY: the client registered this function for this purpose.
        as_callback(|| unsafe {
            match callbacks {
                Callbacks::First(_, complete) => complete(0, 0, self.address, self.size, self.used),
                Callbacks::Second(_, complete) => {
                    complete(self.address, self.size, self.used, &size_of::<Info>());
                }
            }
        });
    }
}

fn callbacks() -> MutexGuard<'static, [Option<Callbacks>; SEATS]> {
    static CALLBACKS: Mutex<[Option<Callbacks>; SEATS]> = Mutex::new([None; SEATS]);
    CALLBACKS.lock().expect("a panic in a C function aborts")
}

/// Stops tracing. Buffers that are out are never handed back.
pub fn detach(seat: usize) {
    ENABLED_KINDS[seat].store(0, Relaxed);
    callbacks()[seat] = None;
    buffers(seat).clear();
}

/// The last one is being filled.
fn buffers(seat: usize) -> MutexGuard<'static, Vec<Buffer>> {
    static BUFFERS: [Mutex<Vec<Buffer>>; SEATS] = [const { Mutex::new(Vec::new()) }; SEATS];
    BUFFERS[seat].lock().expect("a panic in a C function aborts")
}

fn take_buffers(seat: usize, flush: Flush) -> Vec<Buffer> {
    let mut buffers = buffers(seat);
    let end = buffers.len().saturating_sub((flush == Flush::Full).into());
    let is_due = |buffer: &mut Buffer| {
        flush == Flush::Forced || buffer.records.iter().all(|record| record.end.is_reached())
    };
    buffers.extract_if(..end, is_due).collect()
}

/// Asks the worker to flush every seat. It drops `done` afterwards.
fn start_flush(flush: Flush, done: Option<Sender<()>>) {
    worker::run(move || {
        let registered = *callbacks();
        for (seat, callbacks) in registered.into_iter().enumerate() {
            let Some(callbacks) = callbacks else { continue };
            for buffer in take_buffers(seat, flush) {
                buffer.hand_back(callbacks);
            }
        }
        drop(done);
    });
}

/// Keeps `records` until their buffer is flushed. They are dropped if the client has no room.
pub fn deliver_later(records: Vec<Record>) {
    for record in records {
        // Work that began while records were on gets one, even if they have just been turned off.
        let wants =
            |&seat: &usize| record.activity.is_enabled_for(seat) || !record.activity.is_enabled();
        for seat in (0..SEATS).filter(wants) {
            keep(seat, record);
        }
    }
}

fn keep(seat: usize, record: Record) {
    let Some(callbacks) = callbacks()[seat] else {
        return;
    };
    let has_room = |buffer: &Buffer| buffer.used + record.size() <= buffer.size;
    let mut open = buffers(seat);
    if !open.last().is_some_and(has_room) {
        drop(open);
        let fresh = Buffer::request(callbacks);
        open = buffers(seat);
        open.extend(fresh);
        start_flush(Flush::Full, None);
    }
    if let Some(buffer) = open.last_mut().filter(|buffer| has_room(buffer)) {
        buffer.used += record.size();
        buffer.records.push(record);
    }
}

pub fn register(seat: usize, new: Callbacks) -> Code {
    check_caller("cuptiActivityRegisterCallbacks");
    callbacks()[seat] = Some(new);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityRegisterCallbacks(request: Request, complete: Complete) -> Code {
    let new = Callbacks::First(request, complete);
    first_version("cuptiActivityRegisterCallbacks", |seat| register(seat, new))
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityRegisterCallbacks_v2(
    handle: Handle,
    request: RequestV2,
    complete: CompleteV2,
) -> Code {
    let new = Callbacks::Second(request, complete);
    second_version("cuptiActivityRegisterCallbacks_v2", handle, |seat| register(seat, new))
}

fn enable(seat: usize, kind: u32) -> Code {
    refuse_forked_child("cuptiActivityEnable");
    worker::refuse_orphan();
    let Some(bit) = 1_u64.checked_shl(kind) else { return INVALID_PARAMETER };
    if ENABLED_KINDS[seat].fetch_or(bit, Relaxed) == 0 {
        TRACING_TURNS.fetch_add(1, Relaxed);
    }
    0
}

static TRACING_TURNS: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "C" fn simTracingTurns() -> u64 {
    TRACING_TURNS.load(Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityEnable(kind: u32) -> Code {
    first_version("cuptiActivityEnable", |seat| enable(seat, kind))
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityEnable_v2(handle: Handle, kind: u32, _config: Address) -> Code {
    second_version("cuptiActivityEnable_v2", handle, |seat| enable(seat, kind))
}

fn disable(seat: usize, kind: u32) -> Code {
    check_caller("cuptiActivityDisable");
    refuse_in_first_release("cuptiActivityDisable");
    let bit = 1_u64.checked_shl(kind);
    bit.map(|bit| ENABLED_KINDS[seat].fetch_and(!bit, Relaxed)).map_or(INVALID_PARAMETER, |_| 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityDisable(kind: u32) -> Code {
    first_version("cuptiActivityDisable", |seat| disable(seat, kind))
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityDisable_v2(handle: Handle, kind: u32, _config: Address) -> Code {
    second_version("cuptiActivityDisable_v2", handle, |seat| disable(seat, kind))
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityFlushAll(flags: u32) -> Code {
    check_caller("cuptiActivityFlushAll");
    refuse_in_first_release("cuptiActivityFlushAll");
    if callbacks().iter().all(Option::is_none) {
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
    // SAFETY: the caller passes null or the previous record.
    first_version("cuptiActivityGetNextRecord", |_| unsafe { advance(buffer, valid, record) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityGetNextRecord_v2(
    handle: Handle,
    buffer: Address,
    valid: usize,
    record: &mut Address,
) -> Code {
    // SAFETY: the caller passes null or the previous record.
    second_version("cuptiActivityGetNextRecord_v2", handle, |_| unsafe {
        advance(buffer, valid, record)
    })
}

/// # Safety
///
/// `record` must be null, or a record in the buffer.
unsafe fn advance(buffer: Address, valid: usize, record: &mut Address) -> Code {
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
