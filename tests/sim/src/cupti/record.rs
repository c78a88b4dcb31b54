//! Activity records, at the offsets of `CUpti_ActivityKernel10`, `Memcpy6` and `Memset4`.

use std::ffi::CStr;

use super::hazards::record_time;
use crate::clock::Moment;
use crate::memory::Direction;

const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const CONCURRENT_KERNEL: u32 = 10;

#[derive(Clone, Copy)]
pub enum Activity {
    Kernel(&'static CStr),
    Copy(Direction, usize),
    Set(usize),
}

impl Activity {
    pub fn kind(self) -> u32 {
        match self {
            Self::Kernel(_) => CONCURRENT_KERNEL,
            Self::Copy(..) => MEMCPY,
            Self::Set(_) => MEMSET,
        }
    }
}

pub fn size_of_kind(kind: u32) -> usize {
    match kind {
        MEMCPY => 96,
        MEMSET => 88,
        _ => 216,
    }
}

#[derive(Clone, Copy)]
pub struct Record {
    pub activity: Activity,
    pub start: Moment,
    pub end: Moment,
    pub device: u32,
    pub context: u32,
    pub stream: u32,
    pub correlation: u32,
    /// The graph node's id, or 0.
    pub node: u64,
}

impl Record {
    pub fn size(&self) -> usize {
        size_of_kind(self.activity.kind())
    }

    /// A record that is forced out early has no timestamps.
    pub fn write(&self, bytes: &mut [u8], has_times: bool) {
        bytes.fill(0);
        let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        put(0, &self.activity.kind().to_ne_bytes());
        if has_times {
            put(16, &record_time(self.start.reading).to_ne_bytes());
            put(24, &record_time(self.end.reading).to_ne_bytes());
        }
        let (ids_at, correlation_at, node_at, graph_at) = match self.activity {
            Activity::Kernel(name) => {
                put(104, &(name.as_ptr() as usize).to_ne_bytes());
                (40, 92, 144, 156)
            }
            Activity::Copy(direction, size) => {
                put(4, &[direction as u8]);
                put(8, &size.to_ne_bytes());
                (32, 44, 64, 72)
            }
            Activity::Set(size) => {
                put(8, &size.to_ne_bytes());
                (32, 44, 64, 72)
            }
        };
        let ids = [self.device, self.context, self.stream].map(u32::to_ne_bytes);
        put(ids_at, ids.as_flattened());
        put(correlation_at, &self.correlation.to_ne_bytes());
        put(node_at, &self.node.to_ne_bytes());
        put(graph_at, &((self.node >> 32) as u32).to_ne_bytes());
    }
}
