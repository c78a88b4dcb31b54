//! What a report calls a stream.

use super::handles::{DeviceHandle, StreamHandle};
use crate::report::StreamUse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamLabel {
    pub(crate) device: DeviceHandle,
    pub(crate) name: StreamName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StreamName {
    Legacy,
    PerThread(u64),
    Created(u64),
    /// A stamp does not know which stream its graph was launched on.
    GraphReplays,
}

impl StreamName {
    #[inline]
    pub(super) fn new(handle: StreamHandle, number: impl FnOnce() -> u64) -> Self {
        match handle {
            StreamHandle::LEGACY => Self::Legacy,
            StreamHandle::PER_THREAD => Self::PerThread(number()),
            _ => Self::Created(number()),
        }
    }
}

impl From<StreamLabel> for StreamUse {
    fn from(label: StreamLabel) -> Self {
        let name = match label.name {
            StreamName::Legacy => "legacy stream".to_owned(),
            StreamName::PerThread(number) => format!("per-thread stream {number}"),
            StreamName::Created(number) => format!("stream {number}"),
            StreamName::GraphReplays => "graph replays".to_owned(),
        };
        Self { device: label.device.0, name }
    }
}
