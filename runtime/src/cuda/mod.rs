//! All calls into CUDA and CUPTI, behind safe wrappers.
//!
//! Both are loaded at run time. Nothing here initialises CUDA, leaves another context current, or
//! touches a handle that may have been destroyed.

mod context;
pub(crate) mod cupti;
mod driver;
mod gate;
mod handles;
mod label;
mod library;
mod marker;
mod stamps;
mod stream;

pub(crate) use context::{Context, LiveContext};
pub(crate) use driver::{Driver, driver, first_error};
pub(crate) use handles::{ContextHandle, DeviceHandle, StreamHandle};
pub(crate) use label::{StreamLabel, StreamName};
pub(crate) use marker::Marker;
pub(crate) use stamps::{Fork, Stamp, StampRing};
pub(crate) use stream::{Capture, LiveStream, Stream, StreamKey};
