use gpu_timed::scope;

fn refused() {
    let _scope = scope!();
    let _scope = scope!(warmup = 1);
    let _scope = scope!("part", name = "other");
    let _scope = scope!("part", skip);
}

fn main() {
    refused();
}
