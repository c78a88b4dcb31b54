//! Odd signatures and bodies. An `#[expect]` shows that a lint still reaches the user's code.

#![deny(warnings)]

use std::fmt::{Debug, Display};
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaStream;
use gpu_timed::{gpu_timed, scope};

#[gpu_timed]
#[rustfmt::skip]
fn one_line(x: u32) -> u32 { x + 1 }

#[gpu_timed]
fn empty() {}

#[gpu_timed]
fn opaque(n: u32) -> impl Iterator<Item = u32> {
    0..n
}

#[gpu_timed]
fn never(code: i32) -> ! {
    std::process::exit(code)
}

#[gpu_timed]
fn inner_attributes() {
    #![expect(non_snake_case)]
    //! An inner doc comment.
    let Odd = 1;
    assert_eq!(Odd, 1);
}

#[gpu_timed(bytes = n)]
unsafe extern "C" fn foreign(values: *const u8, n: usize) -> u8 {
    // SAFETY: the caller passes `n` values.
    unsafe { *values.add(n - 1) }
}

#[derive(Clone, Copy)]
struct Shape {
    rows: u8,
    columns: u8,
}

#[gpu_timed(flops = a * rows)]
fn patterns((a, _): (u8, u8), Shape { rows, columns }: Shape, &[b, ..]: &[u8; 9], _: u8) -> u8 {
    a + rows + columns + b
}

#[gpu_timed]
fn conditional(#[cfg(false)] x: Missing, #[cfg(not(false))] x: Shape, _unused: Shape) -> u8 {
    x.rows
}

#[gpu_timed]
fn items_first() -> u8 {
    use std::cmp::max;
    const LEAST: u8 = 1;
    max(LEAST, 2)
}

#[gpu_timed]
#[expect(unused_variables, unused_mut, clippy::ptr_arg)]
#[expect(clippy::needless_return, clippy::items_after_statements)]
fn still_linted(unused: Shape, values: &Vec<u8>) -> usize {
    let mut length = values.len();
    const MORE: usize = 1;
    return length + MORE;
}

/// Bindings to C have constants with names like these, which no variable may shadow.
#[allow(non_upper_case_globals, clippy::used_underscore_binding)]
mod lower_case {
    const call: u8 = 1;
    const bytes: u8 = 2;
    static stream: Option<gpu_timed::RawStream> = None;

    #[gpu_timed::gpu_timed(label = call, bytes = bytes, stream = stream)]
    pub fn same_names(__gpu_timed_call: u8) -> u8 {
        call + bytes + __gpu_timed_call
    }
}

const ONLY_AN_ARGUMENT: usize = 3;

#[gpu_timed(warmup = ONLY_AN_ARGUMENT + N, sample = 5_000_000_000, label = phase)]
fn counts<const N: usize>(phase: &str) {}

#[gpu_timed(bytes = 4 << 30, flops = 2.5e9, label = text[..1], name = concat!("a", "b"))]
fn literals(text: String) -> String {
    text
}

#[gpu_timed(bytes = size, flops = 0.5_f32, label = shown)]
fn generic<T: Debug + ?Sized>(value: &T, shown: impl Display, size: &u128) -> String {
    format!("{value:?} {shown} {size}")
}

#[inline]
#[gpu_timed]
#[track_caller]
#[cfg_attr(true, must_use)]
fn stacked() -> u32 {
    std::panic::Location::caller().line()
}

#[cfg_attr(true, gpu_timed(warmup = 1))]
#[inline]
fn behind_cfg_attr() {}

#[gpu_timed(stream = *shared.lock().unwrap(), bytes = shared.lock().unwrap().iter().len())]
fn lock_is_free_in_the_body(shared: &Mutex<Option<Arc<CudaStream>>>) -> bool {
    shared.try_lock().is_ok()
}

#[gpu_timed(stream = stream)]
fn borrowed_stream(stream: Option<&CudaStream>) -> bool {
    let only_an_argument = 2;
    let _scope = scope!("part", stream = stream, bytes = only_an_argument,);
    let early = scope!("early");
    drop(early);
    stream.is_none()
}

macro_rules! define {
    ($(#[$meta:meta])* $visibility:vis $name:ident($x:ident: $kind:ty) $body:block) => {
        $(#[$meta])*
        $visibility fn $name($x: $kind) -> u8 $body
    };
}
define!(#[gpu_timed(bytes = x.rows)] from_macro(x: Shape) { x.columns });

#[no_implicit_prelude]
mod bare {
    #![forbid(unsafe_code)]
    use ::gpu_timed as renamed;

    #[renamed::gpu_timed(crate = renamed, warmup = 1, label = x, bytes = 1)]
    pub fn no_prelude(x: u8) -> u8 {
        let _scope = renamed::scope!("bare");
        x
    }
}

pub fn main() {
    let shape = Shape { rows: 2, columns: 3 };
    assert_eq!(one_line(1), 2);
    empty();
    assert_eq!(opaque(3).sum::<u32>(), 3);
    let _: fn(i32) -> ! = never;
    inner_attributes();
    // SAFETY: there are two values.
    assert_eq!(unsafe { foreign([1, 2].as_ptr(), 2) }, 2);
    assert_eq!(patterns((1, 0), shape, &[4; 9], 0), 10);
    assert_eq!(conditional(shape, shape), 2);
    assert_eq!(items_first(), 2);
    assert_eq!(still_linted(shape, &vec![1]), 2);
    assert_eq!(lower_case::same_names(3), 6);
    counts::<1>("decode");
    assert_eq!(literals("text".to_owned()), "text");
    assert_eq!(generic("a", 'b', &1), "\"a\" b 1");
    assert_eq!(stacked(), line!());
    behind_cfg_attr();
    assert!(lock_is_free_in_the_body(&Mutex::new(None)));
    assert!(borrowed_stream(None));
    assert_eq!(from_macro(shape), 3);
    assert_eq!(bare::no_prelude(1), 1);
}
