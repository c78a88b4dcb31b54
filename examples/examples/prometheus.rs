//! Serves the figures to Prometheus while the program runs.
//!
//! With feature `metrics`, gpu-timed publishes to whichever recorder the program installs, so the
//! exporter below is the only addition.
//!
//! ```sh
//! cargo run --release -p gpu-timed-examples --features prometheus --example prometheus
//! curl http://127.0.0.1:9464/metrics
//! ```

use std::net::{Ipv4Addr, SocketAddr};
use std::thread::sleep;
use std::time::Duration;

use cudarc::driver::CudaStream;
use gpu_timed::gpu_timed;
use gpu_timed_examples::{Result, Spin, argument, open_gpu};
use metrics_exporter_prometheus::PrometheusBuilder;

#[gpu_timed]
fn wait_for_request() {
    sleep(Duration::from_millis(10));
}

#[gpu_timed(warmup = 5)]
fn answer(stream: &CudaStream, kernel: &Spin) -> Result {
    Ok(kernel.launch(stream, Duration::from_millis(1))?)
}

fn main() -> Result {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, argument("a port", 9464)?));
    PrometheusBuilder::new().with_http_listener(address).install()?;
    println!("serving http://{address}/metrics until Ctrl-C");

    let gpu = match open_gpu() {
        Ok(context) => Some((context.new_stream()?, Spin::load(&context)?)),
        Err(cause) => {
            println!("{cause}, so there are host times only");
            None
        }
    };
    loop {
        wait_for_request();
        if let Some((stream, kernel)) = &gpu {
            answer(stream, kernel)?;
        }
    }
}
