//! Running kernels, copies and memsets.
//!
//! Data changes at once, in the order of the calls. Only the time passes later.

use crate::clock::Moment;
use crate::control::knobs;
use crate::cupti::{Activity, Record, announce, deliver_later};
use crate::entry::enter;
use crate::error::{INVALID_HANDLE, Result};
use crate::host_function::HostFunction;
use crate::kernel::Overlap;
use crate::memory::{Address, Direction};
use crate::state::{Gpu, Handle};

/// The gap before each operation.
const LATENCY_NS: u64 = 500;
/// How long an operation takes that does nothing.
const FLOOR_NS: u64 = 600;
const BYTES_PER_NS: usize = 25;

#[derive(Clone, Copy)]
pub enum Work {
    Kernel { function: Handle, arguments: [u64; 2] },
    Copy { to: Address, from: Address, bytes: usize, direction: Direction },
    Set { to: Address, value: u8, bytes: usize },
    Host(HostFunction),
}

#[derive(Clone, Copy)]
pub enum Order {
    /// It starts when the stream's earlier work has ended.
    Serial,
    /// It may start when the kernel just before it says so.
    Dependent,
}

/// One driver call that runs work, and the activity records that it makes.
pub struct Launch {
    stream: Handle,
    pub correlation: u32,
    /// The id of the graph node that is running, or 0.
    pub node: u64,
    overlap: Overlap,
    pub records: Vec<Record>,
}

impl Launch {
    pub fn new(stream: Handle, correlation: u32) -> Self {
        Self { stream, correlation, node: 0, overlap: Overlap::default(), records: Vec::new() }
    }
}

/// GPU time that is not the work's own.
pub fn overhead(nanos: u64) -> u64 {
    if knobs().is_ideal { 0 } else { nanos }
}

impl Gpu {
    /// Runs `work` once it is `ready`, and tells when it ends.
    pub fn run(&mut self, work: &Work, ready: Moment, launch: &mut Launch) -> Moment {
        let start = ready.after(overhead(LATENCY_NS));
        let (activity, end) = match *work {
            Work::Copy { bytes: 0, .. } | Work::Set { bytes: 0, .. } => return ready,
            Work::Host(host) => return host.queue(start),
            Work::Kernel { function, arguments } => (
                Activity::Kernel(self.functions.get(function).name),
                self.run_kernel(function, arguments, start, &mut launch.overlap),
            ),
            Work::Copy { to, from, bytes, direction } => {
                self.memory.copy(to, from, bytes, direction);
                let end = start.after((bytes / BYTES_PER_NS) as u64);
                (Activity::Copy(direction, bytes), end)
            }
            Work::Set { to, value, bytes } => {
                self.memory.device(to, bytes).fill(value);
                let end = start.after((bytes / BYTES_PER_NS) as u64);
                (Activity::Set(bytes), end)
            }
        };
        let end = end.after(overhead(FLOOR_NS));
        if activity.is_enabled() {
            let stream = self.streams.get(launch.stream);
            let context = self.contexts.get(stream.context);
            launch.records.push(Record {
                activity,
                start,
                end,
                device: context.device,
                context: context.id.unwrap_or(0) as u32,
                stream: stream.id_in_records as u32,
                correlation: launch.correlation,
                node: launch.node,
            });
        }
        end
    }
}

/// The driver call `name`: queues or captures the work that `describe` gives.
pub fn submit(
    name: &str,
    stream: Handle,
    correlation: u32,
    describe: impl FnOnce(&mut Gpu) -> Work,
) -> Result {
    submit_in(Order::Serial, name, stream, correlation, describe)
}

pub fn submit_in(
    order: Order,
    name: &str,
    stream: Handle,
    correlation: u32,
    describe: impl FnOnce(&mut Gpu) -> Work,
) -> Result {
    let mut gpu = enter(name)?;
    let (stream, work) = (gpu.use_stream(stream)?, describe(&mut gpu));
    if let Work::Kernel { function, .. } = work
        && gpu.functions.get(function).context != gpu.streams.get(stream).context
    {
        return Err(INVALID_HANDLE);
    }
    if let Some(position) = gpu.position(stream)? {
        gpu.capture_work(stream, position, work);
        announce(gpu);
        return Ok(());
    }
    let (mut launch, mut ready) = (Launch::new(stream, correlation), gpu.ready_in_queue(stream));
    launch.overlap.previous_end = ready;
    if let (Order::Dependent, Some(early)) = (order, gpu.streams.get(stream).next_start) {
        ready = early.max(gpu.now());
    }
    let end = gpu.run(&work, ready, &mut launch);
    gpu.occupy(stream, end.max(launch.overlap.previous_end));
    gpu.streams.get(stream).next_start = launch.overlap.next_start;
    drop(gpu);
    deliver_later(launch.records);
    Ok(())
}
