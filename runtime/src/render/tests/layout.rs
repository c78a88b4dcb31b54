//! The summary stays readable whatever it is given.

use fastrand::Rng;

use super::model;
use crate::Report;
use crate::render::names::Names;
use crate::render::{summary, text};
use crate::report::example::{MS, on_gpu, report, wide_times};
use crate::report::{Function, Kernel, Nanos, Reason};

#[test]
fn a_model() {
    insta::assert_snapshot!(model().to_string());
}

#[test]
fn long_and_wide_names() {
    let long =
        "app::Pipeline<app::Encoder<half::bf16, app::RotaryEmbedding>, app::Decoder<f32>>::forward";
    let nodes = [
        (None, on_gpu(long, &[9 * MS])),
        (Some(0), on_gpu("app::行列の積", &[MS])),
        (Some(0), on_gpu(long, &[2 * MS])),
    ];
    insta::assert_snapshot!(report(nodes).to_string());
}

#[test]
fn an_empty_report_is_one_line() {
    assert_eq!(Report::default().to_string(), "gpu-timed: no timed function was called\n");
}

#[test]
fn colour_changes_nothing_else() {
    let mut coloured = summary(&model(), true);
    assert!(coloured.contains('\x1b'));
    for code in ["0", "1", "2", "33"] {
        coloured = coloured.replace(&format!("\x1b[{code}m"), "");
    }
    assert_eq!(coloured, summary(&model(), false));
}

#[test]
fn names_keep_only_the_modules_that_tell_them_apart() {
    let cases = [
        ("app::model::Mlp::run", "Mlp::run"),
        ("app::sample::pick", "pick"),
        ("app::llama::Block::forward", "llama::Block::forward"),
        ("app::mistral::Block::forward", "mistral::Block::forward"),
        ("app::fill<alloc::vec::Vec<f32>>", "fill<Vec<f32>>"),
        ("app::scale::<half::bf16>", "scale::<bf16>"),
        ("app::main::{{closure}}", "main::{{closure}}"),
        ("<app::Norm<f32> as nn::Module>::forward", "Norm<f32>::forward"),
        ("<app::Conv as nn::Module>::forward", "<app::Conv as nn::Module>::forward"),
        ("app::Conv::forward", "app::Conv::forward"),
        ("decode step: 2", "decode step: 2"),
        ("copy", "copy"),
        ("app::copy", "app::copy"),
    ];
    let names = Names::new(cases.map(|(full, _)| full));
    for (full, short) in cases {
        assert_eq!(names.short(full), short);
    }
}

#[test]
fn every_line_is_plain_text_within_100_columns() {
    let pieces = [
        "a",
        "Type",
        "::",
        "<",
        ">",
        " ",
        "語",
        "🦀",
        "❤\u{fe0f}",
        "e\u{301}",
        "\n",
        "\t",
        "\x1b[2J",
        "\u{202e}",
    ];
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut name = {
            let mut random = random.fork();
            move || -> String {
                (0..1 << random.u32(0..8)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            }
        };
        let nodes = (0..random.usize(1..60)).map(|index| {
            let kernel = Kernel { name: name(), calls: 1, total_ns: Nanos(5) };
            let function = on_gpu(&name(), &wide_times(&mut random, 56)).busy_for(&[100]);
            let function = function.missing(Reason::SampledOut, random.u64(..1 << 50));
            (
                index.checked_sub(random.usize(1..3)),
                Function { label: Some(name()), kernels: vec![kernel], ..function },
            )
        });
        let mut report = report(nodes);
        report.never_called.push(name());
        for line in report.to_string().split('\n') {
            assert!(text::width(line) <= 100, "seed {seed}: {line}");
            assert_eq!(line, text::plain(line), "seed {seed}");
        }
    }
}
