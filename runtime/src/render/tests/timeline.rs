use std::collections::HashMap;

use fastrand::Rng;
use serde_json::Value;

use super::{model, written};
use crate::Report;
use crate::render::Form;
use crate::report::example::stream;
use crate::report::{CallSpan, GpuSpan, KernelSpan, Nanos, Timeline};

fn on_stream(stream: usize, start: u64, end: u64) -> GpuSpan {
    GpuSpan { stream, start_ns: Nanos(start), end_ns: Nanos(end) }
}

fn call(node: usize, thread: Option<usize>, gpu: GpuSpan) -> CallSpan {
    CallSpan {
        node,
        warmup: false,
        thread,
        start_ns: gpu.start_ns,
        end_ns: gpu.end_ns,
        gpu: vec![gpu],
    }
}

fn events(calls: Vec<CallSpan>, kernels: Vec<KernelSpan>, left_out: u64) -> Vec<Value> {
    let timeline = Timeline {
        threads: vec!["main".to_owned()],
        streams: vec![stream(14), stream(15)],
        kernel_names: vec!["gemm".to_owned()],
        calls,
        kernels,
        left_out,
    };
    let report = Report { timeline: Some(timeline), ..model() };
    let trace: Value = serde_json::from_str(&written(&report, Form::Trace)).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

fn of_category<'a>(events: &'a [Value], category: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["cat"] == category).collect()
}

#[test]
fn spans_nest_strictly_however_they_overlap() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let mut span = || {
            let start = random.u64(..100_000);
            on_stream(random.usize(..2), start, start + random.u64(..20_000))
        };
        let calls = (0..100).map(|index| call(index % 4, Some(0), span())).collect();
        let kernels = (0..50).map(|_| KernelSpan { name: 0, span: span() }).collect();
        let events = events(calls, kernels, 0);
        assert_eq!(
            ["host", "gpu", "kernel"].map(|category| of_category(&events, category).len()),
            [100, 100, 50]
        );

        let mut lanes: HashMap<&Value, Vec<(u64, u64)>> = HashMap::new();
        for event in events.iter().filter(|event| event["ph"] == "X") {
            let [start, length] =
                ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1000.0).round() as u64);
            let earlier = lanes.entry(&event["tid"]).or_default();
            let nests =
                |&(from, to): &(u64, u64)| to <= start || (from <= start && start + length <= to);
            assert!(earlier.iter().all(nests), "seed {seed}: {event}");
            earlier.push((start, start + length));
        }
    }
}

#[test]
fn rounding_does_not_push_a_call_out_of_its_caller() {
    let spans = [(2, 999, 5_030), (3, 5_000, 9_020), (1, 1_000, 9_000)];
    let events = events(
        spans.map(|(node, start, end)| call(node, None, on_stream(0, start, end))).into(),
        Vec::new(),
        0,
    );
    let spans = of_category(&events, "gpu");
    assert_eq!(spans[0]["name"], "Model::forward [decode]");
    assert!(spans.iter().all(|span| span["tid"] == spans[0]["tid"]));
}

#[test]
fn an_arrow_joins_a_call_to_its_gpu_span_and_a_replay_has_none() {
    let events = events(
        vec![call(0, Some(0), on_stream(0, 0, 1000)), call(0, None, on_stream(0, 2000, 3000))],
        Vec::new(),
        0,
    );
    let (host, gpu) = (of_category(&events, "host"), of_category(&events, "gpu"));
    assert_eq!((host.len(), gpu.len()), (1, 2));
    assert_eq!([&host[0]["flow_out"], &gpu[0]["flow_in"]], [true, true]);
    assert_eq!([&host[0]["bind_id"], &gpu[0]["bind_id"]], [1, 1]);
    assert!(gpu[1]["bind_id"].is_null());
}

#[test]
fn an_arrow_never_points_back_in_time() {
    let early = CallSpan { start_ns: Nanos(3000), ..call(0, Some(0), on_stream(0, 1000, 9000)) };
    let events = events(vec![early], Vec::new(), 0);
    let (host, gpu) = (of_category(&events, "host"), of_category(&events, "gpu"));
    assert_eq!([&gpu[0]["flow_out"], &host[0]["flow_in"]], [true, true]);
}

#[test]
fn a_cut_timeline_says_so() {
    let events = events(vec![call(0, Some(0), on_stream(0, 0, 1000))], Vec::new(), 1234);
    assert!(events.last().unwrap()["name"].as_str().unwrap().contains("1,234 more"));
}
