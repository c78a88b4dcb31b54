//! The same matrix product on the CPU and, if there is one, on the GPU.
//!
//! The two attributes are all the timing code there is. The summary is printed at exit.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use gpu_timed::gpu_timed;
use gpu_timed_examples::{Result, load_kernel, open_gpu};

const N: usize = 512;
const REPEATS: usize = 25;

/// Queues nothing on the GPU, so its row has host time only.
#[gpu_timed(warmup = 5)]
fn multiply_on_cpu(a: &[f32], b: &[f32], product: &mut [f32]) {
    product.fill(0.0);
    for (a_row, product_row) in a.chunks(N).zip(product.chunks_mut(N)) {
        for (x, b_row) in a_row.iter().zip(b.chunks(N)) {
            for (sum, y) in product_row.iter_mut().zip(b_row) {
                *sum += x * y;
            }
        }
    }
}

/// Returns as soon as the kernel is queued: its host time is the launch, its GPU time the work.
#[gpu_timed(warmup = 5, flops = 2 * N * N * N)]
fn multiply_on_gpu(
    stream: &Arc<CudaStream>,
    kernel: &CudaFunction,
    [a, b]: &[CudaSlice<f32>; 2],
    product: &mut CudaSlice<f32>,
) -> Result {
    let config = LaunchConfig {
        grid_dim: (N as u32, 1, 1),
        block_dim: (N as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: the kernel takes three N x N matrices, with one thread for each element.
    unsafe { stream.launch_builder(kernel).arg(a).arg(b).arg(product).launch(config) }?;
    Ok(())
}

fn main() -> Result {
    // Small whole numbers keep every sum exact, so that the two products can be compared.
    let [a, b] = [7, 11].map(|period| (0..N * N).map(|i| (i % period) as f32).collect::<Vec<_>>());
    let gpu = open_gpu();

    let mut expected = vec![0.0; N * N];
    for _ in 0..REPEATS {
        multiply_on_cpu(&a, &b, std::hint::black_box(&mut expected));
    }

    let context = match gpu {
        Ok(context) => context,
        Err(cause) => {
            println!("Only the CPU product ran, as there is {cause}.");
            return Ok(());
        }
    };
    let stream = context.default_stream();
    let kernel = load_kernel(&context, include_str!("multiply.ptx"), "multiply")?;
    let factors = [stream.clone_htod(&a)?, stream.clone_htod(&b)?];
    let mut product = stream.alloc_zeros(N * N)?;
    for _ in 0..REPEATS {
        multiply_on_gpu(&stream, &kernel, &factors, &mut product)?;
    }

    if stream.clone_dtoh(&product)? != expected {
        return Err("the CPU and the GPU disagree".into());
    }
    println!("The CPU and the GPU agree on the {N} x {N} product.");
    Ok(())
}
