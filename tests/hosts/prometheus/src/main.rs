#[gpu_timed::gpu_timed(label = "decode")]
fn step() {}

fn main() {
    let exporter = exporter::PrometheusBuilder::new().install_recorder().unwrap();
    let older = older_exporter::PrometheusBuilder::new().install_recorder().unwrap();
    (0..3).for_each(|_| step());
    // It publishes what it is about to forget, which saves waiting for the next second.
    gpu_timed::reset();
    for (version, page) in [("0.19", exporter.render()), ("0.18", older.render())] {
        for line in [
            "# HELP gpu_timed_calls_total Calls of a timed function",
            r#"gpu_timed_calls_total{function="host_prometheus::step",label="decode"} 3"#,
        ] {
            assert!(page.lines().any(|it| it == line), "exporter {version} lacks {line}:\n{page}");
        }
    }
}
