//! Takes numbers of any primitive type, so that the user's crate needs no casts.

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    label = "`warmup` and `sample` take a number of calls"
)]
pub trait Count: Copy + Default + PartialOrd + TryInto<u64> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    label = "`bytes` and `flops` take a primitive integer or float"
)]
pub trait Amount: Copy {
    fn to_f64(self) -> f64;
}

/// The value of `warmup` or `sample`, saturated.
#[inline]
pub fn count<T: Count>(value: T) -> u64 {
    let nearest = if value < T::default() { 0 } else { u64::MAX };
    value.try_into().unwrap_or(nearest)
}

/// The value of `bytes` or `flops`.
#[inline]
pub fn amount<T: Amount>(value: T) -> f64 {
    value.to_f64()
}

macro_rules! numbers {
    (integers: $($integer:ty),*) => {
        $(#[diagnostic::do_not_recommend] impl Count for $integer {})*
        numbers!($($integer),*);
    };
    ($($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Amount for $number {
            #[inline]
            #[allow(clippy::cast_lossless, reason = "only some of the types have `From`")]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(integers: u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
numbers!(f32, f64);

#[diagnostic::do_not_recommend]
impl<T: Amount> Amount for &T {
    #[inline]
    fn to_f64(self) -> f64 {
        T::to_f64(*self)
    }
}
