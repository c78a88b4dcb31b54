use gpu_timed::gpu_timed;

struct Model {
    width: u8,
}

#[gpu_timed]
fn free(model: &Model) {
    model.
}

#[gpu_timed]
impl Model {
    fn method(&self) {
        let width = self.;
    }

    fn neighbour(&self) -> u8 {
        self.width
    }
}

fn main() {
    let _ = (free, Model::method, Model::neighbour);
}
