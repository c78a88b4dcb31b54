//! A long tree is folded in the terminal, and nowhere else.

use super::written;
use crate::Report;
use crate::render::Form;
use crate::report::example::{MS, US, on_gpu, on_host, report};
use crate::report::{Function, Kernel, Nanos, Node, Reason};

/// Outermost functions, of which `f1` is the lightest.
fn flat(count: u64) -> impl Iterator<Item = (Option<usize>, Function)> {
    (1..=count).map(|number| (None, on_gpu(&format!("f{number}"), &[number * US])))
}

/// The start of each line of the table.
fn titles(summary: &str) -> Vec<&str> {
    let lines = summary.lines().skip(3).take_while(|line| !line.is_empty());
    let title = |line| str::trim_start_matches(line, ['│', '├', '└', '─', '·', ' ']);
    lines.map(|line| title(line).split(' ').next().unwrap()).collect()
}

#[test]
fn the_heaviest_rows_stay_and_a_line_counts_the_rest() {
    let summary = report(flat(100)).to_string();
    let expected: Vec<String> = (61..=100).rev().map(|number| format!("f{number}")).collect();
    assert_eq!(titles(&summary)[..40], expected);
    assert_eq!(titles(&summary).len(), 41);
    assert!(summary.contains("\n60 rows left out; to see all, "), "{summary}");
}

#[test]
fn a_tree_of_about_a_screen_is_whole() {
    assert_eq!(titles(&report(flat(50)).to_string()).len(), 50);
}

#[test]
fn a_heavy_row_brings_its_light_callers_and_a_light_kernel_goes() {
    let kernel =
        |name: &str, total| Kernel { name: name.to_owned(), calls: 1, total_ns: Nanos(total) };
    let kernels = vec![kernel("heavy", 8 * MS), kernel("light", 5)];
    let chain = [
        (None, on_gpu("spawn", &[10])),
        (Some(0), on_host("relay", &[10], Reason::NoGpuWork)),
        (Some(1), Function { kernels, ..on_gpu("work", &[9 * MS]) }),
    ];
    let summary = report(chain.into_iter().chain(flat(100))).to_string();
    assert_eq!(titles(&summary)[35..40], ["f65", "spawn", "relay", "work", "heavy"]);
    assert!(summary.contains("└─ · heavy") && !summary.contains("light"), "{summary}");
}

#[test]
fn files_keep_every_row() {
    let report = report(flat(100));
    for form in [Form::Text, Form::Markdown, Form::Html] {
        let text = written(&report, form);
        assert!(text.contains("f37") && !text.contains("rows left out"), "{form:?}");
    }
}

#[test]
fn the_largest_tree_fits_a_screen_whatever_its_shape() {
    for depth in [1, 8, 128] {
        let node = |index: usize| Node {
            parent: index.checked_sub(1).filter(|_| !index.is_multiple_of(depth)),
            function: on_gpu("f", &[index as u64 + 1]),
            ..Node::default()
        };
        let report = Report { tree: (0..8192).map(node).collect(), ..report(flat(1)) };
        assert_eq!(titles(&report.to_string()).len(), 41, "depth {depth}");
    }
}
