//! Makes each timed call a range in Nsight Systems.

use crate::registry::Node;

/// NVTX takes C strings.
pub(crate) fn range_name(name: &str, label: Option<&str>) -> String {
    label.map_or_else(|| name.to_owned(), |label| format!("{name} [{label}]")).replace('\0', " ")
}

pub(super) fn push(node: &Node) {
    nvtx::range_push!("{}", node.row.range_name);
}

pub(super) fn pop() {
    nvtx::range_pop!();
}
