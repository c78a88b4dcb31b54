mod bandwidth;
mod files;
mod folding;
mod forms;
mod kernel_names;
mod layout;
mod numbers;
mod throttling;
mod timeline;

use super::Form;
use crate::Report;
use crate::report::example::{MS, US, on_gpu, on_host, report, stream};
use crate::report::{Function, Kernel, Nanos, Reason, Throughput};

fn written(report: &Report, form: Form) -> String {
    let mut bytes = Vec::new();
    form.write(report, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// A small model with something of everything.
fn model() -> Report {
    let kernel =
        |name: &str, total| Kernel { name: name.to_owned(), calls: 1520, total_ns: Nanos(total) };
    let work = |amount, time| Some(Throughput { amount, gpu_ns: Nanos(time) });
    let mlp = Function {
        flops: work(2e13, 353 * MS),
        bytes: work(1.5e11, 353 * MS),
        kernels: vec![kernel("silu_bf16", 40 * MS), kernel("gemm<128, 64>", 300 * MS)],
        ..on_gpu("app::model::Mlp::run", &[232 * US; 1520])
    };
    let forward =
        on_gpu("app::model::Model::forward", &[19_800 * US; 95]).warmed_by(&[412 * MS, 20 * MS]);
    let upload = on_gpu("app::io::upload", &[300 * US; 10]).missing(Reason::SampledOut, 85);
    let mut report = report([
        (None, on_gpu("app::pick_token", &[90 * US; 95]).busy_for(&[110])),
        (None, Function { label: Some("decode".to_owned()), ..forward.busy_for(&[40, 980]) }),
        (Some(1), mlp),
        (Some(1), on_gpu("<app::model::Attention as app::Layer>::run", &[928 * US; 1520])),
        (None, Function { streams: vec![stream(15)], ..upload }),
        (None, on_host("app::tokenise", &[2 * MS; 3], Reason::NoGpuWork)),
        (None, on_gpu("app::load", &[]).warmed_by(&[80 * MS])),
    ]);
    report.never_called.push("app::model::Model::load_lora".to_owned());
    report
}
