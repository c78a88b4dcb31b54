//! Folded stacks, for flame graphs.

use std::io::{self, Write};

use super::figures::{self, Clock};
use super::names;
use super::text;
use super::tree::CallTree;
use crate::Report;
use crate::report::Nanos;

/// One line for each stack, with the nanoseconds that no deeper stack accounts for.
pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let tree = CallTree::new(&report.tree, Clock::of(report));
    let mut stack: Vec<String> = Vec::new();
    for (node, depth) in tree.walk() {
        let function = &tree.nodes[node].function;
        stack.truncate(depth);
        stack.push(frame(&names::full_title(function)));
        // The first frame names the clock. It also keeps replays from widening what launched them.
        let is_replayed = |node: usize| figures::has_detached_replays(&tree.nodes[node].function);
        let base = match tree.clock {
            Clock::Gpu if is_replayed(node) => "gpu time in graph replays",
            Clock::Gpu => "gpu time",
            Clock::Host => "host time",
        };
        let path = format!("{base};{}", stack.join(";"));

        let Some(total) = tree.clock.total(function) else {
            continue;
        };
        let mut inside = Nanos(0);
        for &child in &tree.children[node] {
            if is_replayed(node) || !tree.holds_replays[child] {
                inside += tree.weights[child] + tree.nodes[child].warmup_in_parent_ns;
            }
        }
        let (kernels, _) = figures::kernels(function);
        let kernels = kernels.iter().filter(|_| tree.clock == Clock::Gpu);
        for kernel in kernels.filter(|kernel| kernel.total_ns.0 > 0) {
            writeln!(out, "{path};{} {}", frame(&text::plain(&kernel.name)), kernel.total_ns.0)?;
            inside += kernel.total_ns;
        }
        if total.time > inside {
            writeln!(out, "{path} {}", total.time.since(inside).0)?;
        }
    }
    Ok(())
}

/// The format has no escapes. A semicolon would end the frame, and a number after a last space
/// would be read as the count of a differential flame graph.
fn frame(name: &str) -> String {
    let name = name.trim().replace(';', ",");
    match name.rsplit_once(' ') {
        Some((head, last)) if last.parse::<f64>().is_ok() => format!("{head}_{last}"),
        _ => name,
    }
}
