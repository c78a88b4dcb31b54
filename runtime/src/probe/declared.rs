//! The streams that `use_stream` and `stream =` declare for the calls inside them.

use super::Thread;
use crate::log::CallId;
use crate::stream::{HeldStream, StreamRef};

/// Outermost first.
#[derive(Default)]
pub(super) struct Declared(Vec<Held>);

struct Held {
    until_end_of: CallId,
    stream: HeldStream,
    /// If not, it is only kept alive.
    is_inherited: bool,
}

impl Declared {
    #[inline]
    pub(super) fn push(&mut self, until_end_of: CallId, stream: HeldStream, is_inherited: bool) {
        self.0.push(Held { until_end_of, stream, is_inherited });
    }

    #[inline]
    pub(super) fn remove(&mut self, id: CallId) -> Option<HeldStream> {
        let place = self.0.iter().rposition(|held| held.until_end_of == id)?;
        Some(self.0.remove(place).stream)
    }

    #[inline]
    pub(super) fn innermost(&self) -> Option<StreamRef<'_>> {
        self.0.iter().rfind(|held| held.is_inherited).map(|held| held.stream.borrow())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Thread {
    /// Returns the id that ends the declaration.
    pub(crate) fn declare(&mut self, stream: StreamRef) -> CallId {
        let id = self.next_id();
        self.declared.push(id, stream.hold(), true);
        id
    }

    /// Dropping the result is the host's code.
    pub(crate) fn end_declaration(&mut self, id: CallId) -> Option<HeldStream> {
        self.declared.remove(id)
    }
}
