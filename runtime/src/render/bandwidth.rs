//! How much of its GPU's memory bandwidth a function reached.

use super::tree::CallTree;
use super::{figures, units};
use crate::Report;
use crate::report::{Function, Nanos};

/// Of PCI Express 5, in bytes a second.
const HOST_LINK_RATE: f64 = 64e9;
/// The copies that go at the pace of a link, as they are listed among the kernels.
const LINK_COPIES: [&str; 4] =
    ["copy host to device", "copy device to host", "copy host to host", "copy between devices"];

/// The node's `bytes` a second as a fraction of the peak, if the GPU's memory is what they went through.
pub(super) fn share_of_peak(report: &Report, tree: &CallTree<'_>, node: usize) -> Option<f64> {
    let function = &tree.nodes[node].function;
    // A time that is too short would make the share too high.
    let rate = units::per_second(function.bytes).filter(|_| function.lower_bounds.is_empty())?;
    let share = rate / peak(report, function)? as f64;
    let may_be_a_link = is_mostly_link_copies(tree, node).unwrap_or(rate <= HOST_LINK_RATE);
    // Above the peak, the bytes came from a cache.
    (share <= 1.0 && !may_be_a_link).then_some(share)
}

/// That of the one GPU that it ran on, which must be alike in all the processes of a merged report.
fn peak(report: &Report, function: &Function) -> Option<u64> {
    let ordinal = common(function.streams.iter().map(|stream| stream.device))?;
    let devices = report.processes.iter().flat_map(|process| &process.devices);
    common(devices.filter(|it| it.ordinal == ordinal).map(|it| it.peak_bytes_per_second))?
}

/// The value that all of them have.
fn common<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}

/// `None` if neither the node nor what it calls lists its kernels.
fn is_mostly_link_copies(tree: &CallTree<'_>, node: usize) -> Option<bool> {
    let (mut copies, mut others, mut stack) = (Nanos(0), Nanos(0), vec![node]);
    while let Some(node) = stack.pop() {
        stack.extend(&tree.children[node]);
        for kernel in figures::known_kernels(&tree.nodes[node].function).0 {
            let sum = if LINK_COPIES.contains(&&*kernel.name) { &mut copies } else { &mut others };
            *sum += kernel.total_ns;
        }
    }
    (copies + others > Nanos(0)).then_some(copies > others)
}
