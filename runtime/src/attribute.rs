//! The two macros, with their documentation.

/// Times every call of a function on the GPU. The summary is printed at exit.
///
/// ```
/// use gpu_timed::gpu_timed;
///
/// #[gpu_timed]
/// fn forward(tokens: &[u32]) -> usize {
///     tokens.len() // launches kernels
/// }
/// # forward(&[1]);
/// ```
///
/// It goes on functions, methods, trait defaults and async functions, or on an `impl`, `trait` or
/// inline `mod` for every function inside. Each generic instantiation has a row of its own.
///
/// Arguments are evaluated at entry, with `self` and the parameters in scope, and move nothing.
/// They are not evaluated while timing is off, so they should have no side effects.
///
/// # `warmup`
///
/// The first calls stay out of the statistics and are reported apart. So do the timed calls made
/// inside them. It takes any constant integer.
///
/// ```
/// # use gpu_timed::gpu_timed;
/// const COLD_STEPS: usize = 5;
///
/// #[gpu_timed(warmup = COLD_STEPS)]
/// fn step() {}
/// # step();
/// ```
///
/// # `stream`
///
/// The stream to time where launches cannot be watched, as any [`AsStream`](crate::AsStream). Timed
/// calls inside use it too. Without it, or if it gives `None`, the stream is that of the one
/// `AsStream` parameter, then the one from [`use_stream`](crate::use_stream).
///
/// ```
/// # #[cfg(feature = "cudarc")] {
/// # use std::sync::Arc;
/// # use cudarc::driver::CudaStream;
/// # use gpu_timed::gpu_timed;
/// struct Engine {
///     stream: Arc<CudaStream>,
///     steps: u64,
/// }
///
/// impl Engine {
///     #[gpu_timed(stream = self.stream)]
///     fn step(&mut self) {
///         self.steps += 1;
///     }
/// }
/// # }
/// ```
///
/// An `Arc` is cloned for the call. A plain `&CudaStream` stays borrowed until the call ends.
///
/// # `name`
///
/// Replaces the default name, such as `app::Mlp<f32>::forward`.
///
/// ```
/// # use gpu_timed::gpu_timed;
/// #[gpu_timed(name = "attention")]
/// fn forward() {}
/// # forward();
/// ```
///
/// # `label`
///
/// Splits the row by any `Display` value.
///
/// ```
/// # use gpu_timed::gpu_timed;
/// #[gpu_timed(label = if tokens.len() > 1 { "prefill" } else { "decode" })]
/// fn forward(tokens: &[u32]) {}
/// # forward(&[1, 2]);
/// ```
///
/// # `bytes` and `flops`
///
/// The work of one call, as any primitive number. They add GB/s and FLOP/s.
///
/// ```
/// # use gpu_timed::gpu_timed;
/// #[gpu_timed(bytes = 4 * (m * k + k * n + m * n), flops = 2 * m * n * k)]
/// fn matmul(m: usize, n: usize, k: usize) {}
/// # matmul(2, 3, 4);
/// ```
///
/// # `sample`
///
/// Measures about one call in this many, at random intervals, and counts all. It takes any constant
/// integer.
///
/// ```
/// # use gpu_timed::gpu_timed;
/// #[gpu_timed(sample = 64)]
/// fn add_bias() {}
/// # add_bias();
/// ```
///
/// # `skip`
///
/// Leaves one item of an annotated `impl`, `trait` or `mod` alone. Any other argument on an inner
/// item replaces the outer argument of that name.
///
/// ```
/// # use gpu_timed::gpu_timed;
/// # struct Model;
/// #[gpu_timed(warmup = 5)]
/// impl Model {
///     fn forward(&self) {}
///
///     #[gpu_timed(warmup = 0)]
///     fn load_weights(&mut self) {}
///
///     #[gpu_timed(skip)]
///     fn layers(&self) -> usize {
///         32
///     }
/// }
/// # Model.forward();
/// ```
///
/// # `crate`
///
/// The path of this crate, if it is renamed or re-exported.
///
/// ```
/// mod tools {
///     pub use gpu_timed as timing;
/// }
///
/// #[tools::timing::gpu_timed(crate = tools::timing)]
/// fn forward() {}
/// # forward();
/// ```
pub use gpu_timed_macros::gpu_timed;

/// Times part of a function, until the guard that it gives is dropped.
///
/// It takes a constant name, then the `warmup`, `stream`, `label`, `bytes`, `flops` and `sample`
/// arguments of [`#[gpu_timed]`](macro@gpu_timed).
///
/// ```
/// # let layers = 0..2;
/// for layer in layers {
///     let _scope = gpu_timed::scope!("layer", label = layer, warmup = 1);
///     // launches kernels
/// }
/// ```
///
/// Bind the guard to a name: `let _ = …` drops it at once. It is not `Send`, so in async code end
/// it before the next `.await`.
#[macro_export]
macro_rules! scope {
    ($($arguments:tt)*) => {
        $crate::expansion::scope!($crate, $($arguments)*)
    };
}
