//! Links libtorch's CUDA backend.

fn main() {
    // The backend registers itself when loaded. No symbol names it, so the linker would drop it.
    println!("cargo::rustc-link-arg=-Wl,--no-as-needed");
    println!("cargo::rustc-link-arg=-ltorch_cuda");
    // The CUDA libraries that it needs may exist only where the program runs.
    println!("cargo::rustc-link-arg=-Wl,--allow-shlib-undefined");
}
