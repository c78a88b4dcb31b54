//! A program whose global allocator is timed, so that gpu-timed's own allocations are timed calls.
//!
//! With the argument `cuda` its threads queue GPU work too.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::mpsc;
use std::thread;

use cudarc::driver::CudaContext;
use gpu_timed::gpu_timed;

const THREADS: u64 = 16;
const ROUNDS: u64 = 200;

struct Timed;

#[global_allocator]
static ALLOCATOR: Timed = Timed;

// SAFETY: `System` does the work.
#[gpu_timed]
unsafe impl GlobalAlloc for Timed {
    // This label allocates while it is worked out.
    #[gpu_timed(label = layout.align().to_string())]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Nothing else has this alignment, so its allocations have a row to themselves.
#[repr(align(2048))]
struct Block(#[expect(dead_code, reason = "gives it a size")] u8);

// It is freed while its thread ends, when gpu-timed's own thread-locals may be gone.
thread_local!(static KEPT: Vec<u64> = vec![0]);

#[gpu_timed(label = worker % 4)]
fn step(worker: u64, queue: impl FnOnce()) {
    black_box(Box::new(Block(0)));
    queue();
}

fn work(worker: u64, has_cuda: bool) {
    KEPT.with(|_| ());
    let stream = has_cuda.then(|| CudaContext::new(0).unwrap().new_stream().unwrap());
    for round in 0..ROUNDS {
        step(worker, || drop(stream.as_ref().map(|it| it.alloc_zeros::<u8>(64).unwrap())));
        if round % 100 == 0 {
            black_box(gpu_timed::report().to_string());
        }
    }
    stream.inspect(|stream| stream.synchronize().unwrap());
}

fn main() {
    let has_cuda = std::env::args().any(|argument| argument == "cuda");
    let _context = has_cuda.then(|| CudaContext::new(0).unwrap());
    gpu_timed::reset();
    thread::scope(|scope| {
        for worker in 0..THREADS {
            scope.spawn(move || work(worker, has_cuda));
        }
    });

    let rows = gpu_timed::report().functions;
    let steps = || rows.iter().filter(|row| row.name.contains("::step"));
    let blocks = rows.iter().filter(|row| row.label.as_deref() == Some("2048"));
    println!(
        "{} steps, {} on the GPU, {} blocks",
        steps().map(|row| row.calls).sum::<u64>(),
        steps().map(|row| row.samples).sum::<u64>(),
        blocks.map(|row| row.calls).sum::<u64>(),
    );

    // The exit must cope with a thread that is still allocating.
    let (started, has_started) = mpsc::channel();
    thread::spawn(move || {
        started.send(()).unwrap();
        loop {
            black_box(Box::new(0));
        }
    });
    has_started.recv().unwrap();
}
