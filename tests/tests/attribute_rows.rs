//! The rows that annotated functions get in the report. Needs no GPU.

use std::panic::catch_unwind;

use gpu_timed::{gpu_timed, scope};

/// Checks the rows whose names contain `part`, given as `name[label] calls/warm-up`.
#[track_caller]
fn assert_rows(part: &str, expected: &[&str]) {
    let functions = gpu_timed::report().functions;
    let mut rows: Vec<String> = functions
        .iter()
        .filter(|row| row.name.contains(part))
        .map(|row| {
            let name = row.name.replace("attribute_rows::", "");
            let label = row.label.as_ref().map(|label| format!("[{label}]"));
            format!("{name}{} {}/{}", label.unwrap_or_default(), row.calls, row.warmup_calls)
        })
        .collect();
    rows.sort();
    assert_eq!(rows, expected);
}

#[gpu_timed(warmup = N)]
fn generic<T: Default, const N: usize>() -> T {
    T::default()
}

#[test]
fn each_instantiation_has_its_own_row_and_warm_up() {
    for _ in 0..3 {
        generic::<f32, 1>();
        generic::<Vec<f64>, 2>();
    }
    assert_rows("::generic<", &["generic<Vec<f64>, 2> 3/2", "generic<f32, 1> 3/1"]);
}

struct Mlp<'a, T>(&'a T);

#[gpu_timed]
trait Module {
    fn forward(&self) {}
    fn provided(&self) {}
}

#[gpu_timed]
impl<T> Mlp<'_, T> {
    fn forward(&self) -> &T {
        self.0
    }
}

mod elsewhere {
    #[gpu_timed::gpu_timed]
    impl<T> super::Module for super::Mlp<'_, T> {
        fn forward(&self) {}
    }
}

#[test]
fn methods_are_named_by_their_type() {
    let mlp = Mlp(&0_u8);
    mlp.forward();
    mlp.provided();
    Module::forward(&mlp);
    assert_rows(
        "Mlp",
        &["<Mlp<u8> as Module>::forward 1/0", "Mlp<u8>::forward 1/0", "Mlp<u8>::provided 1/0"],
    );
}

#[gpu_timed(warmup = 1, label = self.0)]
mod layers {
    pub struct Layer(pub u8);

    impl Layer {
        pub fn new() -> Self {
            Self(7)
        }

        #[gpu_timed(warmup = 2)]
        pub fn overridden(&self) {}

        #[cfg_attr(true, gpu_timed(skip))]
        pub fn skipped(&self) -> u8 {
            self.0
        }

        pub const fn constant(&self) -> u8 {
            self.0
        }

        #[expect(dead_code)]
        pub fn unused(&self) {}
    }

    #[gpu_timed(skip)]
    pub mod skipped {
        pub fn inside() {}

        #[gpu_timed]
        pub fn annotated() {}
    }
}

#[test]
fn inner_attributes_override_outer_ones() {
    for _ in 0..3 {
        let layer = layers::Layer::new();
        layer.overridden();
        assert_eq!(layer.skipped(), layer.constant());
        layers::skipped::inside();
        layers::skipped::annotated();
    }
    assert_rows(
        "layers::",
        &[
            "layers::Layer::new 3/1",
            "layers::Layer::overridden[7] 3/2",
            "layers::skipped::annotated 3/0",
        ],
    );
    let mut never_called = gpu_timed::report().never_called;
    never_called.retain(|name| name.contains("layers::"));
    assert_eq!(never_called, ["attribute_rows::layers::Layer::unused"]);
}

#[test]
fn labels_split_a_named_row() {
    #[gpu_timed(name = "serve", label = if tokens > 1 { "prefill" } else { "decode" })]
    fn forward(tokens: usize) {}

    [8, 1, 1].into_iter().for_each(forward);
    assert_rows("serve", &["serve[decode] 2/0", "serve[prefill] 1/0"]);
}

#[gpu_timed]
fn leaves(how: &str) -> Option<u8> {
    match how {
        "return" => return Some(0),
        "panic" => std::panic::panic_any(7_u8),
        _ => {}
    }
    Some(how.parse::<u8>().ok()? + 1)
}

#[test]
fn every_way_out_is_counted() {
    assert_eq!(["return", "?", "1"].map(leaves), [Some(0), None, Some(2)]);
    let payload = catch_unwind(|| leaves("panic")).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));
    assert_rows("::leaves", &["leaves 4/0"]);
}

#[gpu_timed]
fn size(fail: bool) -> usize {
    assert!(!fail);
    4
}

#[test]
fn calls_made_by_arguments_are_not_counted() {
    #[gpu_timed(name = "copy", bytes = size(fail))]
    fn copy(fail: bool) {}

    copy(false);
    assert!(catch_unwind(|| copy(true)).is_err());
    copy(false);
    size(false);
    assert_rows("copy", &["copy 2/0"]);
    assert_rows("::size", &["size 1/0"]);
}

#[test]
fn scopes_nest() {
    for _ in 0..3 {
        let _step = scope!("scope outer", warmup = 1);
        for layer in 0..2 {
            let _layer = scope!("scope inner", label = layer);
        }
    }
    assert_rows("scope ", &["scope inner[0] 3/1", "scope inner[1] 3/1", "scope outer 3/1"]);
}
