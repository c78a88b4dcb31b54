use std::collections::HashMap;

use fastrand::Rng;
use serde_json::Value;

use super::{model, written};
use crate::Report;
use crate::render::Form;
use crate::render::tracks::{self, Slice, What};
use crate::report::example::{US, stream};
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

/// A call on the first stream, from its times on the host and on the GPU.
fn queued(node: usize, thread: Option<usize>, host: (u64, u64), gpu: (u64, u64)) -> CallSpan {
    let call = call(node, thread, on_stream(0, gpu.0, gpu.1));
    CallSpan { start_ns: Nanos(host.0), end_ns: Nanos(host.1), ..call }
}

fn timeline(calls: Vec<CallSpan>, kernels: Vec<KernelSpan>) -> Timeline {
    Timeline {
        threads: vec!["main".to_owned()],
        streams: vec![stream(14), stream(15)],
        kernel_names: vec!["gemm".to_owned()],
        calls,
        kernels,
        left_out: 0,
    }
}

fn events(calls: Vec<CallSpan>, kernels: Vec<KernelSpan>, left_out: u64) -> Vec<Value> {
    let timeline = Timeline { left_out, ..timeline(calls, kernels) };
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
    let calls = spans.map(|(node, start, end)| queued(node, None, (0, 0), (start, end)));
    let events = events(calls.into(), Vec::new(), 0);
    let spans = of_category(&events, "gpu");
    assert_eq!(spans[0]["name"], "Model::forward [decode]");
    assert!(spans.iter().all(|span| span["tid"] == spans[0]["tid"]));
}

/// The node and depth of each span, for each lane of the GPU.
fn gpu_lanes(calls: &[CallSpan]) -> Vec<Vec<(usize, usize)>> {
    let lanes = tracks::lanes(&timeline(calls.to_vec(), Vec::new()));
    let place = |slice: &Slice| match slice.what {
        What::Call(call) => (calls[call].node, slice.depth),
        What::Kernel(_) => unreachable!("there are no kernels"),
    };
    let on_gpu = lanes.iter().filter(|lane| lane.device.is_some());
    on_gpu.map(|lane| lane.slices.iter().map(place).collect()).collect()
}

#[test]
fn one_thread_on_one_stream_nests_as_on_the_host_whatever_the_clocks_say() {
    for seed in 0..50 {
        let mut random = Rng::with_seed(seed);
        let mut calls = Vec::new();
        for step in 1..20 {
            let (host, gpu) = (step * 1000, step * 100 * US);
            let replayed = (None, (700, 700), (60, 100));
            for (node, (thread, (began, returned), (start, end))) in
                [(Some(0), (0, 900), (0, 100)), (Some(0), (0, 500), (0, 60)), replayed]
                    .into_iter()
                    .enumerate()
            {
                let error = random.u64(..30 * US);
                let span = (gpu + start * US + error, gpu + end * US + error);
                calls.push(queued(node, thread, (host + began, host + returned), span));
            }
        }
        random.shuffle(&mut calls);
        assert_eq!(gpu_lanes(&calls), [[(0, 0), (1, 1), (2, 1)].repeat(19)], "seed {seed}");
    }
}

#[test]
fn two_threads_or_two_branches_of_a_graph_do_overlap() {
    for (threads, host) in [([Some(0), Some(1)], [(0, 10), (20, 30)]), ([None; 2], [(5, 5); 2])] {
        let calls = [
            queued(0, threads[0], host[0], (10 * US, 30 * US)),
            queued(1, threads[1], host[1], (20 * US, 40 * US)),
        ];
        assert_eq!(gpu_lanes(&calls), [[(0, 0)], [(1, 0)]]);
    }
}

#[test]
fn a_span_that_was_resized_keeps_its_measured_length() {
    let calls = vec![
        queued(1, Some(0), (0, 900), (10 * US, 90 * US)),
        queued(2, Some(0), (100, 500), (50 * US, 95 * US)),
    ];
    let events = events(calls, Vec::new(), 0);
    let spans = of_category(&events, "gpu");
    assert!(spans[1]["args"].is_null());
    assert_eq!([&spans[0]["dur"], &spans[0]["args"]["measured_ns"]], [85.0, 80_000.0]);
}

#[test]
fn early_spans_are_delayed_whole_but_the_delay_does_not_grow() {
    let drawn = |micros: &[(u64, u64)]| -> Vec<_> {
        let calls = micros.iter().zip(0..).map(|(&(start, end), turn)| {
            queued(0, Some(0), (turn, turn + 1), (start * US, end * US))
        });
        let lanes = tracks::lanes(&timeline(calls.collect(), Vec::new()));
        lanes[1].slices.iter().map(|slice| (slice.start.0 / US, slice.end.0 / US)).collect()
    };
    assert_eq!(
        drawn(&[(0, 100), (20, 120), (120, 220), (900, 950)]),
        [(0, 100), (100, 200), (200, 300), (900, 950)]
    );
    let staggered: Vec<_> = (0..100).map(|turn| (turn * 90, turn * 90 + 100)).collect();
    assert_eq!(drawn(&staggered)[99].1, staggered[99].1 + 10);
}

#[test]
fn kernels_share_a_track_unless_they_overlap_by_much() {
    let lanes = |second_start| {
        let spans = [on_stream(0, 0, 50 * US), on_stream(0, second_start, 100 * US)];
        let kernels = spans.map(|span| KernelSpan { name: 0, span });
        tracks::lanes(&timeline(Vec::new(), kernels.into())).len()
    };
    assert_eq!([lanes(49 * US), lanes(20 * US)], [1, 2]);
}

#[test]
fn threads_of_one_name_are_numbered() {
    let calls = (0..3).map(|thread| queued(0, Some(thread), (0, 10), (0, 10))).collect();
    let threads = ["worker", "main", "worker"].map(str::to_owned).into();
    let lanes = tracks::lanes(&Timeline { threads, ..timeline(calls, Vec::new()) });
    let names: Vec<_> = lanes[..3].iter().map(|lane| &lane.name).collect();
    assert_eq!(names, ["worker #1", "main", "worker #2"]);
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
