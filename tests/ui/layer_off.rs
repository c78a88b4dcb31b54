//! With feature `off`, the layer still compiles and asks for no span.

#[test]
fn spans_stay_disabled() {
    use tracing_subscriber::prelude::*;

    let _default = tracing_subscriber::registry().with(gpu_timed::layer()).set_default();
    assert!(tracing::info_span!("unwanted").is_disabled());
}
