use gpu_timed::gpu_timed;

#[gpu_timed(warm_up = 5)]
fn misspelt() {}

#[gpu_timed(device = 0)]
fn unknown() {}

#[gpu_timed(warmup = 1, warmup = 2)]
fn repeated() {}

#[gpu_timed(warmup)]
fn no_value() {}

#[gpu_timed(sample(4))]
fn parenthesised() {}

#[gpu_timed("attention")]
fn bare_name() {}

#[gpu_timed(5)]
fn bare_count() {}

#[gpu_timed(warmup = 1 sample = 2)]
fn no_comma() {}

#[gpu_timed(skip = true)]
fn skip_with_value() {}

#[gpu_timed(skip, warmup = 1)]
fn skip_with_setting() {}

#[gpu_timed(crate = "gpu_timed")]
fn quoted_crate() {}

#[gpu_timed(label = async { 1 }.await)]
async fn awaits() {}

#[gpu_timed]
#[gpu_timed(warmup = 1)]
fn twice() {}

// Each function is still there.
fn main() {
    let _ = (misspelt, unknown, repeated, no_value, parenthesised, bare_name, bare_count);
    let _ = (no_comma, skip_with_value, skip_with_setting, quoted_crate, awaits, twice);
}
