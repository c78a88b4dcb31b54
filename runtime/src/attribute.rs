//! The two macros, with their documentation.

/// Times a function on the GPU.
pub use gpu_timed_macros::gpu_timed;

/// Times the rest of a block.
#[macro_export]
macro_rules! scope {
    ($($arguments:tt)*) => {
        $crate::expansion::scope!($crate, $($arguments)*)
    };
}
