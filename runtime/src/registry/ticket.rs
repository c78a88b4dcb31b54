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
        /// It is among its function's first `warmup` calls.
        own: bool,
        /// Its caller is warming up.
        inherited: bool,
    },
}

impl Phase {
    #[inline]
    pub(crate) fn new(first: bool, own: bool, inherited: bool) -> Self {
        if own || inherited { Self::Warmup { first, own, inherited } } else { Self::Steady }
    }

    #[inline]
    pub(crate) fn is_warmup(self) -> bool {
        self != Self::Steady
    }
}
