//! What the log and the report call a stream.

use super::handles::{DeviceHandle, StreamHandle};
use crate::report::StreamUse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamId {
    /// Ours if launches are watched, since a callback cannot ask for the driver's.
    pub(crate) number: u32,
    pub(crate) kind: StreamKind,
}

impl StreamId {
    /// No watched stream is this one.
    pub(crate) const NONE: Self = Self { number: 0, kind: StreamKind::NonBlocking };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StreamKind {
    Legacy,
    PerThread,
    Blocking,
    NonBlocking,
}

impl StreamKind {
    pub(super) fn of(handle: StreamHandle, is_non_blocking: bool) -> Self {
        match handle {
            StreamHandle::LEGACY => Self::Legacy,
            StreamHandle::PER_THREAD => Self::PerThread,
            _ if is_non_blocking => Self::NonBlocking,
            _ => Self::Blocking,
        }
    }

    /// Whether it takes turns with the legacy stream.
    pub(crate) fn is_blocking(self) -> bool {
        matches!(self, Self::PerThread | Self::Blocking)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamLabel {
    pub(crate) device: DeviceHandle,
    pub(crate) id: StreamId,
}

impl From<StreamLabel> for StreamUse {
    fn from(StreamLabel { device, id: StreamId { number, kind } }: StreamLabel) -> Self {
        let name = match kind {
            StreamKind::Legacy => "legacy stream".to_owned(),
            StreamKind::PerThread => format!("per-thread stream {number}"),
            StreamKind::Blocking | StreamKind::NonBlocking => format!("stream {number}"),
        };
        Self { device: device.0, name }
    }
}
