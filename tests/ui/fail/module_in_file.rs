#[gpu_timed::gpu_timed]
#[path = "../pass/functions.rs"]
mod elsewhere;

fn main() {}
