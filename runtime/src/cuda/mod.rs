//! All calls into CUDA and CUPTI, behind safe wrappers.
//!
//! Both are loaded at run time. Nothing here initialises CUDA, leaves another context current, or
//! touches a handle that may have been destroyed.

mod context;
pub(crate) mod cupti;
mod device;
mod driver;
mod gate;
mod handles;
mod label;
mod library;
mod marker;
mod nvml;
mod reader;
mod stream;
mod streams;

pub(crate) use context::Context;
pub(crate) use device::Device;
pub(crate) use driver::{Driver, driver};
pub(crate) use handles::{ContextHandle, DeviceHandle, GraphHandle, NodeHandle, StreamHandle};
pub(crate) use label::{StreamId, StreamKind, StreamLabel};
pub(crate) use marker::Marker;
pub(crate) use nvml::{Counters, Nvml};
pub(crate) use reader::{EventReader, EventReading, MarkerPair, Positions};
pub(crate) use stream::{LiveStream, Stream, StreamKey};
pub(crate) use streams::Streams;
