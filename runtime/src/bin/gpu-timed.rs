//! Shows, merges and compares the reports that gpu-timed saves.

#[global_allocator]
static ALLOCATOR: gpu_timed::cli::ExitWhenFull = gpu_timed::cli::ExitWhenFull;

fn main() -> std::process::ExitCode {
    gpu_timed::cli::main()
}
