//! The work that is timed.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ways::Way;

/// The kernels in a coarse call, and the calls in a graph.
pub const BATCH: usize = 16;
/// The calls in a graph of the size that a model has.
pub const LONG_BATCH: usize = 500;

/// How timed calls and launches make up one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// One call with one kernel.
    Flat,
    /// Calls nested 1 → 2 → 4, with one kernel in each of the four.
    Tree,
    /// One call with a batch of kernels.
    Coarse,
    /// One call with one kernel, then an untimed kernel, so that no marker can be shared.
    Lone,
    /// One kernel outside any timed call.
    Outside,
    /// One replay of a graph of a batch of flat calls.
    Graph,
    /// One replay of a graph of a long batch, and a wait for it.
    SyncedGraph,
    /// One call that does nothing.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub shape: Shape,
    /// How long each kernel spins.
    pub kernel_us: u64,
    /// Each has its own stream.
    pub threads: usize,
}

/// One round, as a worker is asked for it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Job {
    pub case: Case,
    pub way: Way,
    /// Steps on each thread.
    pub steps: usize,
}

impl Shape {
    /// The kernels in one step.
    fn kernels(self) -> usize {
        match self {
            Self::Host => 0,
            Self::Flat | Self::Outside => 1,
            Self::Lone => 2,
            Self::Tree => 4,
            Self::SyncedGraph => LONG_BATCH,
            Self::Coarse | Self::Graph => BATCH,
        }
    }
}

impl Case {
    pub const fn new(shape: Shape, kernel_us: u64, threads: usize) -> Self {
        Self { shape, kernel_us, threads }
    }

    /// The steps that keep an untimed round running for roughly `length`.
    pub fn steps(self, length: Duration) -> usize {
        if self.shape == Shape::Host {
            return (length.as_nanos() / 100) as usize;
        }
        // Threads take turns in the driver. Long kernels get longer rounds, to have enough calls.
        let kernel_us = (self.kernel_us as usize).min(400).max(4 * self.threads);
        (length.as_micros() as usize / (self.shape.kernels() * kernel_us)).max(2)
    }

    /// The timed calls in a round, or its launches if it has none.
    pub fn calls(self, steps: usize) -> u64 {
        let per_step = match self.shape {
            Shape::Tree => 7,
            Shape::Graph => BATCH,
            Shape::SyncedGraph => LONG_BATCH,
            _ => 1,
        };
        (per_step * steps * self.threads) as u64
    }

    /// How long the kernels of an innermost call spin, if there are any.
    pub fn true_time(self) -> Option<Duration> {
        let kernel = Duration::from_micros(self.kernel_us);
        match self.shape {
            Shape::Outside | Shape::Host => None,
            Shape::Coarse => Some(kernel * BATCH as u32),
            _ => Some(kernel),
        }
    }
}

impl Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{:?}", self.shape).to_lowercase())?;
        match self.kernel_us {
            _ if self.shape == Shape::Host => return Ok(()),
            0 => write!(out, "/empty")?,
            micros @ ..1000 => write!(out, "/{micros}us")?,
            micros => write!(out, "/{}ms", micros / 1000)?,
        }
        write!(out, "/{}t", self.threads)
    }
}

/// Every case, with the ways that it compares.
pub fn all() -> Vec<(Case, Vec<Way>)> {
    use Shape::{Coarse, Flat, Graph, Host, Lone, Outside, SyncedGraph, Tree};
    use Way::{Bare, Every, Pair, Subscribed, Unwatched};

    let usual: &[Way] = &[Pair, Way::Sync, Bare, Every, Unwatched];
    let streams: &[Way] = &[Way::Parameter, Way::Named, Way::Declared];
    let forms: &[Way] = &[Way::Async, Way::Scope, Way::Label, Way::Sampled];
    let torch: &[Way] = &[Way::TorchSync, Way::TorchLater, Way::TorchPooled, Way::TorchProfiler];
    let case = |shape, kernel_us, threads, ways: &[&[Way]]| {
        (Case::new(shape, kernel_us, threads), ways.concat())
    };
    vec![
        case(Flat, 10, 1, &[usual, streams, forms, torch]),
        case(Flat, 0, 1, &[usual, &[Way::Parameter, Way::Sampled], torch]),
        case(Flat, 1000, 1, &[&[Pair, Way::Sync, Bare, Every]]),
        case(Tree, 10, 1, &[usual]),
        case(Tree, 0, 1, &[&[Pair, Bare, Every]]),
        case(Coarse, 10, 1, &[&[Pair, Bare, Every]]),
        case(Coarse, 0, 1, &[&[Pair, Bare, Every]]),
        case(Lone, 10, 1, &[&[Pair, Bare, Every, Unwatched]]),
        case(Lone, 0, 1, &[&[Pair, Bare, Every, Unwatched]]),
        case(Outside, 0, 1, &[&[Subscribed, Bare]]),
        case(SyncedGraph, 5, 1, &[&[Subscribed, Bare, Every]]),
        case(Graph, 10, 1, &[&[Pair, Bare, Every]]),
        case(Flat, 10, 8, &[&[Pair, Bare, Every]]),
        case(Flat, 0, 8, &[&[Pair, Bare, Every]]),
        case(Tree, 10, 8, &[&[Pair, Bare, Every]]),
        case(Host, 0, 1, &[&[Way::Hotpath, Bare, Every, Way::Skipped, Way::Off]]),
    ]
}
