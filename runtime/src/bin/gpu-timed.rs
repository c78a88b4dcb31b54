//! Shows, merges and compares the reports that gpu-timed saves.

fn main() -> std::process::ExitCode {
    gpu_timed::cli::main()
}
