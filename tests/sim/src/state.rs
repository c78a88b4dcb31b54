//! Everything that the driver knows, behind one lock.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::capture::{Capture, Mode};
use crate::clock::{Moment, real_now};
use crate::context::Context;
use crate::control::{Failures, knobs};
use crate::cupti::{Change, GraphData};
use crate::error::misuse;
use crate::event::Event;
use crate::graph::{Executable, Graph, Node};
use crate::kernel::{Function, Module};
use crate::memory::Memory;
use crate::stream::Stream;

/// What the host sees as a pointer to a driver object.
pub type Handle = usize;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Loaded,
    Initialised,
    Exited,
}

#[derive(Default)]
pub struct Gpu {
    pub phase: Phase,
    pub contexts: Table<Context>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub graphs: Table<Graph>,
    pub nodes: Table<Node>,
    pub executables: Table<Executable>,
    pub captures: Table<Capture>,
    pub memory: Memory,
    pub last_graph_id: u32,
    /// Graph callbacks that are yet to be made.
    pub changes: Vec<(Change, GraphData)>,
    pub has_traced_graph: bool,
    /// What a kernel in a loop's body last asked for.
    pub loop_goes_on: bool,
    /// The real ones are heap pointers, so they come back too.
    pub free_node_handles: Vec<Handle>,
    pub free_executable_handles: Vec<Handle>,
    /// As on the real driver, a new stream gets the address of a destroyed one.
    pub free_stream_handles: Vec<Handle>,
    /// How many threads wait in `cuMemFree`. Every other driver call blocks behind them.
    pub waiting_frees: u64,
    pub events_recorded: u64,
    /// How often `cuEventElapsedTime` said "not ready".
    pub early_readings: u64,
    pub failures: Option<Failures>,
    threads: Vec<Thread>,
    last_id: usize,
}

/// What the driver keeps for a host thread.
#[derive(Default)]
pub struct Thread {
    pub index: usize,
    pub context_stack: Vec<Handle>,
    pub capture_mode: Mode,
    pub clock: u64,
}

pub fn lock() -> MutexGuard<'static, Gpu> {
    static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(Mutex::default);
    GPU.lock().expect("a panic in a C function aborts")
}

impl Gpu {
    pub fn new_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    pub fn new_handle(&mut self) -> Handle {
        0x5000_0000_0000 + 16 * self.new_id()
    }

    pub fn thread(&mut self) -> &mut Thread {
        // It has no destructor, so it still works in exit hooks.
        thread_local!(static INDEX: Cell<Option<usize>> = const { Cell::new(None) });
        let index = INDEX.get().unwrap_or_else(|| {
            let index = self.threads.len();
            let clock = self.threads.iter().map(|thread| thread.clock).max();
            self.threads.push(Thread { index, clock: clock.unwrap_or(0), ..Thread::default() });
            INDEX.set(Some(index));
            index
        });
        &mut self.threads[index]
    }

    pub fn now(&mut self) -> Moment {
        let real = real_now();
        let reading = if knobs().has_real_clock { real } else { self.thread().clock };
        Moment { reading, real, gate: None }
    }

    pub fn latest_reading(&self) -> u64 {
        self.threads.iter().map(|thread| thread.clock).max().unwrap_or(0)
    }

    /// Notes that this thread has seen `moment` pass.
    pub fn catch_up(&mut self, moment: Moment) {
        let thread = self.thread();
        thread.clock = thread.clock.max(moment.reading);
    }

    pub fn live_objects(&self) -> usize {
        self.events.0.len()
            + self.streams.0.len()
            + self.modules.0.len()
            + self.graphs.0.len()
            + self.executables.0.len()
            + self.memory.ranges()
    }
}

/// The live objects of one kind.
pub struct Table<T>(pub BTreeMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&mut self, handle: Handle) -> &mut T {
        self.0.get_mut(&handle).unwrap_or_else(|| Self::stale(handle))
    }

    pub fn remove(&mut self, handle: Handle) -> T {
        self.0.remove(&handle).unwrap_or_else(|| Self::stale(handle))
    }

    fn stale(handle: Handle) -> ! {
        let kind = std::any::type_name::<T>();
        let trace = std::backtrace::Backtrace::force_capture();
        misuse(&format!("stale handle {handle:#x} of {kind}\n{trace}"))
    }
}
