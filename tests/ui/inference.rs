//! Code whose types are inferred only while a trait has no more impls than the standard library's.
//! An impl such as `PartialEq<Value> for u32` in any crate that is linked breaks it.

use std::borrow::Borrow;

// Impls count only once their crate is loaded.
use gpu_timed as _;

fn any<T>() -> T {
    unimplemented!()
}

macro_rules! compared {
    ($($type:ty),*) => {$(
        let _ = any::<$type>() == any();
        let _ = any::<$type>() < any();
    )*};
}

macro_rules! converted {
    ($($type:ty),*) => {$(
        let _ = any::<$type>().borrow();
        let _ = <$type>::from(any());
    )*};
}

pub fn compiles() {
    compared!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
    compared!(bool, char, (), (u8, u8), Option<u8>, std::time::Duration);
    converted!(bool, std::time::Instant);
    let _ = any::<Vec<u8>>() == [];
    let _ = any::<[u8; 4]>().as_ref();
    let _ = any::<&[u8]>().as_ref();
    let _ = any::<String>() + any();
    let _ = any::<Vec<u32>>().into_iter().eq([]);
}
