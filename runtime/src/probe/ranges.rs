//! Makes each timed call a range in Nsight Systems.

use crate::tree::Node;

pub(super) fn push(node: &Node) {
    nvtx::range_push!("{}", node.row.range_name);
}

pub(super) fn pop() {
    nvtx::range_pop!();
}
