use gpu_timed::gpu_timed;

struct Device;

#[gpu_timed(stream = device)]
fn not_a_stream(device: Device) -> Device {
    device
}

#[gpu_timed(warmup = "5")]
fn text_count() {}

#[gpu_timed(sample = 0.1)]
fn fraction() {}

#[gpu_timed(warmup = -1)]
fn negative() {}

#[gpu_timed(warmup = n)]
fn not_constant(n: u64) -> u64 {
    n
}

#[gpu_timed(bytes = values)]
fn not_a_number(values: &[f32]) -> usize {
    values.len()
}

#[gpu_timed(label = device)]
fn not_display(device: Device) -> Device {
    device
}

#[gpu_timed(name = 5)]
fn not_text() {}

fn main() {}
