//! The ways of timing, and the processes that run them.

use std::fmt::{self, Display};
use std::process::Command;

use clap::ValueEnum;
use gpu_timed_examples::Spin;
use gpu_timed_overhead::Result;
use gpu_timed_overhead::workers::this_program;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// The baseline
    Untimed,
    /// The same with an idle subscription to CUPTI
    Subscribed,
    /// A hand-written pooled event pair, read later
    Pair,
    /// Record, run, record, wait and read
    Sync,
    /// A bare attribute under default settings, and so within the budget
    Bare,
    /// The same with `GPU_TIMED_SAMPLE=1`, which the ways down to `label` have too
    Every,
    /// The stream is a parameter
    Parameter,
    /// The stream is given by the `stream` argument
    Named,
    /// The stream is given by `use_stream`
    Declared,
    /// The stream is a parameter, and CUPTI is not loaded
    Unwatched,
    /// A bare attribute on an async function
    Async,
    /// `scope!`
    Scope,
    /// Two labels in turn
    Label,
    /// One call in 64 is measured
    Sampled,
    /// Sampling passes over nearly every call
    Skipped,
    /// `GPU_TIMED=off`
    Off,
    /// hotpath's attribute (needs feature `hotpath`)
    Hotpath,
    /// The baseline in Python
    TorchUntimed,
    /// New `torch.cuda.Event`s and a wait for each call, as its documentation shows
    TorchSync,
    /// New `torch.cuda.Event`s for each call, read at the end
    TorchLater,
    /// Pooled `torch.cuda.Event`s on a stream that is looked up once, read later
    TorchPooled,
    /// `torch.profiler` with a range for each call, read without its Python post-processing
    TorchProfiler,
}

impl Way {
    pub fn process(self) -> Process {
        match self {
            Self::Untimed => Process::Untimed,
            Self::Pair => Process::Pair,
            Self::Sync => Process::Sync,
            Self::Subscribed => Process::Subscribed,
            Self::Every
            | Self::Parameter
            | Self::Named
            | Self::Declared
            | Self::Async
            | Self::Scope
            | Self::Label => Process::Every,
            Self::Bare | Self::Sampled | Self::Skipped => Process::Default,
            Self::Unwatched => Process::Unwatched,
            Self::Off => Process::Off,
            Self::Hotpath => Process::Hotpath,
            Self::TorchUntimed | Self::TorchSync | Self::TorchLater | Self::TorchPooled => {
                Process::Torch
            }
            Self::TorchProfiler => Process::TorchProfiler,
        }
    }

    /// The untimed way with the same launch path.
    pub fn baseline(self) -> Self {
        match self.process() {
            Process::Torch | Process::TorchProfiler => Self::TorchUntimed,
            _ => Self::Untimed,
        }
    }

    pub fn is_gpu_timed(self) -> bool {
        matches!(self.process(), Process::Default | Process::Every | Process::Unwatched)
    }
}

impl Display for Way {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Ways share a process only if they load the same things into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Process {
    Untimed,
    Pair,
    Sync,
    Subscribed,
    Default,
    Every,
    Unwatched,
    Off,
    Hotpath,
    Torch,
    TorchProfiler,
}

impl Process {
    pub fn command(self, gpu: bool) -> Result<Command> {
        let mut command = this_program()?;
        match self {
            Self::Torch | Self::TorchProfiler => {
                command = Command::new("python3");
                command.args(["-c", include_str!("torch_peers.py"), Spin::PTX]);
                return Ok(command);
            }
            Self::Hotpath if !cfg!(feature = "hotpath") => {
                return Err("build with `--features hotpath`".into());
            }
            Self::Hotpath => command.env("HOTPATH_METRICS_SERVER_OFF", "true"),
            Self::Untimed | Self::Pair | Self::Sync | Self::Off => command.env("GPU_TIMED", "off"),
            Self::Subscribed => command.env("GPU_TIMED", "off").arg("--subscribed"),
            Self::Every => command.env("GPU_TIMED_SAMPLE", "1"),
            Self::Unwatched => command.envs([("GPU_TIMED_WATCH", "0"), ("GPU_TIMED_SAMPLE", "1")]),
            Self::Default => &mut command,
        };
        if !gpu || matches!(self, Self::Off | Self::Hotpath) {
            command.arg("--no-gpu");
        }
        Ok(command)
    }

    /// Whether its cost dwarfs the differences between processes, so that one copy will do.
    pub fn is_slow(self) -> bool {
        matches!(self, Self::Sync | Self::Torch | Self::TorchProfiler)
    }
}
