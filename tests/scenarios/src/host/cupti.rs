//! The simulated CUPTI, used directly, for the scenarios that test the simulator itself.

use std::ffi::c_void;
use std::sync::Mutex;

use cudarc::driver::sys::culib;

pub const DRIVER_API: u32 = 1;
pub const RESOURCE: u32 = 3;
pub const NODE_CREATED: u32 = 13;
const KERNEL: u32 = 10;
const KINDS: [u32; 3] = [1, 2, KERNEL];

type Callback = extern "C" fn(user: usize, domain: u32, id: u32, data: *const c_void);

static NODES_IN_RECORDS: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Calls a CUPTI function that must succeed. The simulated driver is also CUPTI.
macro_rules! cupti {
    ($name:literal $(, $argument:expr => $type:ty)*) => {{
        // SAFETY: each use gives the function's parameter types.
        let function = unsafe { culib().get::<extern "C" fn($($type),*) -> u32>($name) };
        assert_eq!(function.unwrap()($($argument),*), 0);
    }};
}

/// The start of a `CUpti_GraphData`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GraphData {
    graphs: [usize; 2],
    pub node: usize,
    pub original_node: usize,
    node_type: u32,
    pub dependency: usize,
}

/// # Safety
///
/// `data` must be that of a resource callback about graphs.
pub unsafe fn graph_data(data: *const c_void) -> GraphData {
    // SAFETY: the caller's promise; the descriptor is the third word.
    unsafe { **data.cast::<*const GraphData>().add(2) }
}

pub fn subscribe(callback: Callback, domain: u32) {
    let mut subscriber = 0;
    cupti!(b"cuptiSubscribe", &mut subscriber => &mut usize, callback => Callback, 0 => usize);
    cupti!(b"cuptiEnableDomain", 1 => u32, subscriber => usize, domain => u32);
}

pub fn finalize() {
    cupti!(b"cuptiFinalize");
}

pub fn node_id(node: usize) -> u64 {
    let mut id = 0;
    cupti!(b"cuptiGetGraphNodeId", node => usize, &mut id => &mut u64);
    id
}

/// Turns on records of kernels, copies and memsets.
pub fn trace() {
    type Request = extern "C" fn(&mut *mut u64, &mut usize, &mut usize);
    type Complete = extern "C" fn(usize, u32, *const u64, usize, usize);
    extern "C" fn request(buffer: &mut *mut u64, size: &mut usize, _most: &mut usize) {
        (*buffer, *size) = (vec![0; 1024].leak().as_mut_ptr(), 8 * 1024);
    }
    extern "C" fn complete(_: usize, _: u32, buffer: *const u64, _size: usize, valid: usize) {
        // SAFETY: it is a buffer from `request`, filled that far.
        let mut words = unsafe { std::slice::from_raw_parts(buffer, valid / 8) };
        while let Some(&first) = words.first() {
            let (size, node_at) = match first as u32 {
                KERNEL => (216, 144),
                1 => (96, 64),
                _ => (88, 64),
            };
            NODES_IN_RECORDS.lock().unwrap().push(words[node_at / 8]);
            words = &words[size / 8..];
        }
    }
    cupti!(b"cuptiActivityRegisterCallbacks", request => Request, complete => Complete);
    for kind in KINDS {
        cupti!(b"cuptiActivityEnable", kind => u32);
    }
}

/// Flushes, and gives the graph node of each new record.
pub fn traced_nodes() -> Vec<u64> {
    cupti!(b"cuptiActivityFlushAll", 0 => u32);
    std::mem::take(&mut NODES_IN_RECORDS.lock().unwrap())
}
