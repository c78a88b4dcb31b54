//! What a graph's launch tells the ledger: which timed call captured each node.

use rustc_hash::FxHashMap;

use super::Amounts;
use crate::tree::Node;

#[derive(Default)]
pub(crate) struct Executable {
    /// Each comes after its caller.
    pub(crate) calls: Vec<CapturedCall>,
    pub(crate) nodes: Vec<ExecutableNode>,
    /// Places in `nodes`, by the ids that records give.
    pub(crate) places: FxHashMap<u64, usize>,
}

/// A timed call that each replay repeats.
pub(crate) struct CapturedCall {
    /// Where it was captured. Only the row carries over.
    pub(crate) node: &'static Node,
    pub(crate) caller: Option<usize>,
    pub(crate) amounts: Amounts,
    /// Whether all the work that it captured is in this graph.
    pub(crate) is_whole: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct ExecutableNode {
    /// The innermost of [`Executable::calls`] that it belongs to.
    pub(crate) call: Option<usize>,
    pub(crate) kind: NodeKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum NodeKind {
    /// If it has no record, it has taken an unknown time.
    Work,
    /// If it has no record, it has taken none.
    #[default]
    Other,
}
