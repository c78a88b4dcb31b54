//! What the registry needs to know of a call in order to file its times.

use super::NodeId;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    pub(crate) node: NodeId,
    pub(crate) epoch: u32,
    pub(crate) phase: Phase,
    /// Its direct caller is the same node, whose time already includes it.
    pub(crate) recursive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Steady,
    Warmup {
        /// It is its function's very first call.
        first: bool,
        /// Its caller is warming up too.
        inherited: bool,
    },
}

impl Phase {
    #[inline]
    pub(crate) fn is_warmup(self) -> bool {
        self != Self::Steady
    }
}
