//! A simulated CUDA driver, CUPTI and NVML in one shared library, for tests only.
//!
//! Link it as `libcuda.so.1`, `libcupti.so.13` and `libnvidia-ml.so.1` in a folder on
//! `LD_LIBRARY_PATH`. Where the real driver would crash or hang, this one names the misuse on stderr
//! and aborts.

#![cfg(target_os = "linux")]
#![allow(non_snake_case, reason = "the exported names are CUDA's")]

mod capture;
mod clock;
mod context;
mod control;
mod cupti;
mod device;
mod entry;
mod error;
mod event;
mod gate;
mod graph;
mod host_function;
mod kernel;
mod launch;
mod memory;
mod nvml;
mod queues;
mod state;
mod stream;
mod work;
