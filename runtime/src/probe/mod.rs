//! What each thread does about its own calls and launches. All that it learns goes to its log.
//!
//! One call passes through `enter` and `leave`, and its launches through `watch`.

#![expect(
    clippy::inline_always,
    reason = "a call without GPU work costs little but its function calls"
)]

mod attention;
mod budget;
mod declared;
mod enter;
mod future;
mod graphs;
mod holds;
mod leave;
mod markers;
mod muting;
mod neighbours;
mod outside;
mod parent;
mod places;
mod plan;
#[cfg(feature = "nvtx")]
mod ranges;
mod sampler;
mod streams;
mod thread;
mod watch;

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

pub(crate) use future::OpenFuture;
pub(crate) use parent::SharedCall;
pub(crate) use thread::Thread;

use crate::cuda::cupti::Cupti;
use crate::cuda::{Context, Driver, MarkerPair, Streams};
use crate::log::{Amounts, Logs};
use crate::stream::StreamRef;
use crate::tree::{Site, Tree};

/// What the attribute knows about the stream.
#[derive(Clone, Copy)]
pub enum StreamChoice<'a> {
    /// Nothing.
    Unknown,
    /// The function's one stream parameter.
    Parameter(StreamRef<'a>),
    /// The `stream` argument.
    Named(StreamRef<'a>),
}

/// A call that is about to begin.
pub struct Call<'a> {
    /// The annotated function.
    pub site: &'static Site,
    /// The `type_name` of a closure in the function, which spells out `Self` and generic arguments.
    pub instance: &'static str,
    /// How many first calls are reported apart.
    pub warmup: u64,
    /// One call in this many is measured; 0 leaves that to the budget.
    pub sample: u64,
    /// Where its work is expected to go.
    pub stream: StreamChoice<'a>,
    /// Splits the row.
    pub label: Option<&'a dyn Display>,
    /// Bytes that it moves.
    pub bytes: Option<f64>,
    /// Floating-point operations that it does.
    pub flops: Option<f64>,
}

impl Call<'_> {
    #[inline]
    fn amounts(&self) -> Amounts {
        Amounts { bytes: self.bytes.unwrap_or(f64::NAN), flops: self.flops.unwrap_or(f64::NAN) }
    }
}

/// What a thread needs of whoever reads the logs.
pub(crate) struct Hooks {
    /// Reads the logs, because one is full.
    pub(crate) make_room: fn(),
    /// Something that was logged waits for the GPU.
    pub(crate) wake: fn(),
    /// Reads finished events on the calling thread, which is using this context.
    pub(crate) read_events: fn(&Context),
    /// Returns when the GPUs are known, and CUPTI has been checked against them.
    pub(crate) check_devices: fn(),
    /// May restart CUPTI. It is told whether all other threads are blocked outside the driver.
    pub(crate) restart: fn(&dyn Fn() -> bool),
}

/// What all threads' probes have in common.
pub(crate) struct Shared {
    pub(crate) driver: OnceLock<&'static Driver>,
    pub(crate) cupti: OnceLock<Cupti>,
    pub(crate) tree: &'static Tree,
    pub(crate) logs: Logs<MarkerPair>,
    pub(crate) streams: Streams,
    /// Whether too many calls are waiting for the GPU.
    pub(crate) calls_are_full: AtomicBool,
    /// Whether too many launches are waiting for their records.
    pub(crate) records_are_full: AtomicBool,
    graphs: Mutex<graphs::Graphs>,
    threads: neighbours::Threads,
    futures: holds::Futures,
    pub(crate) budget: budget::Budget,
    pub(crate) attention: attention::Attention,
    muting: muting::Muting,
    /// Whether events may go between dependent launches, since the GPU waits for the host anyway.
    pub(crate) is_host_bound: AtomicBool,
    early_budget: Option<f64>,
    pub(crate) is_started: AtomicBool,
    /// Whether [`Hooks::restart`] is worth calling.
    pub(crate) is_restart_due: AtomicBool,
    hooks: Hooks,
}

impl Shared {
    pub(crate) fn new(hooks: Hooks) -> Self {
        Self {
            driver: OnceLock::new(),
            cupti: OnceLock::new(),
            tree: Box::leak(Box::default()),
            logs: Logs::new(hooks.make_room),
            streams: Streams::default(),
            calls_are_full: AtomicBool::new(false),
            records_are_full: AtomicBool::new(false),
            graphs: Mutex::default(),
            threads: neighbours::Threads::default(),
            futures: holds::Futures::default(),
            budget: budget::Budget::default(),
            attention: attention::Attention::default(),
            muting: muting::Muting::default(),
            is_host_bound: AtomicBool::new(false),
            early_budget: crate::settings::early_budget(),
            is_started: AtomicBool::new(false),
            is_restart_due: AtomicBool::new(false),
            hooks,
        }
    }

    /// CUPTI, if launches are being watched.
    #[inline]
    pub(crate) fn watching(&self) -> Option<&Cupti> {
        self.cupti.get().filter(|cupti| cupti.is_subscribed())
    }
}
