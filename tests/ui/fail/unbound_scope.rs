#![deny(unused_must_use)]

fn main() {
    gpu_timed::scope!("ends at once");
}
