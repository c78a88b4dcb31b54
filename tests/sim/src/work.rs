//! Running kernels, copies and memsets.
//!
//! Data changes at once, in the order of the calls. Only the time passes later.

use crate::clock::Moment;
use crate::control::knobs;
use crate::cupti::{Activity, Record, deliver_later};
use crate::entry::enter;
use crate::error::{INVALID_HANDLE, Result};
use crate::host_function::HostFunction;
use crate::memory::{Address, Direction};
use crate::state::{Gpu, Handle};

/// The gap before each operation.
const LATENCY_NS: u64 = 500;
/// How long an operation takes that does nothing.
const FLOOR_NS: u64 = 600;
const BYTES_PER_NS: usize = 25;

pub enum Work {
    Kernel { function: Handle, arguments: [u64; 2] },
    Copy { to: Address, from: Address, bytes: usize, direction: Direction },
    Set { to: Address, value: u8, bytes: usize },
    Host(HostFunction),
}

/// One driver call that runs work, and the activity records that it makes.
pub struct Launch {
    stream: Handle,
    correlation: u32,
    pub records: Vec<Record>,
}

impl Launch {
    pub fn new(stream: Handle, correlation: u32) -> Self {
        Self { stream, correlation, records: Vec::new() }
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
                self.run_kernel(function, arguments, start),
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
    let mut gpu = enter(name)?;
    let (stream, work) = (gpu.use_stream(stream)?, describe(&mut gpu));
    if let Work::Kernel { function, .. } = work
        && gpu.functions.get(function).context != gpu.streams.get(stream).context
    {
        return Err(INVALID_HANDLE);
    }
    if let Some(position) = gpu.position(stream)? {
        gpu.capture_work(stream, position, work);
        return Ok(());
    }
    let (mut launch, ready) = (Launch::new(stream, correlation), gpu.ready(stream));
    let end = gpu.run(&work, ready, &mut launch);
    gpu.occupy(stream, end);
    drop(gpu);
    deliver_later(launch.records);
    Ok(())
}
