use gpu_timed::gpu_timed;

#[gpu_timed]
const fn constant() -> u8 {
    1
}

#[gpu_timed]
struct Model;

#[gpu_timed(name = "model")]
impl Model {
    fn forward(&self) {}
}

trait Layer {
    #[gpu_timed]
    fn required(&self);
}

#[gpu_timed(warmups = 1)]
mod one_error_for_all {
    pub fn first() {}
    pub fn second() {}
}

// Each item is still there.
fn main() {
    let _ = (constant, Model::forward, <dyn Layer>::required);
    let _ = (one_error_for_all::first, one_error_for_all::second);
}
