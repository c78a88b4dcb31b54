//! No wrong number reaches the summary.

use crate::Report;
use crate::render::figures::{self, Clock};
use crate::render::tree::CallTree;
use crate::render::units;
use crate::report::example::{MS, US, on_gpu, on_host, report, stream};
use crate::report::{Function, Kernel, Nanos, Note, Reason, Shortfall, Topic};

/// The words of the table's row for `name`, after the name.
fn cells(report: &Report, name: &str) -> String {
    let summary = report.to_string();
    let row = summary
        .lines()
        .find_map(|line| line.trim_start_matches(['├', '└', '─', '│', ' ']).strip_prefix(name));
    row.unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn self_time(parent: Function, child: Function) -> Option<Nanos> {
    CallTree::new(&report([(None, parent), (Some(0), child)]).tree, Clock::Gpu)
        .self_time(0)
        .map(|it| it.time)
}

#[test]
fn units_suit_each_value() {
    let times = [
        0,
        999,
        1000,
        9_996,
        99_960,
        999_600,
        19_800_000,
        999 * 1000 * MS,
        1_800_000 * MS,
        9_000_000 * MS,
    ];
    let expected = [
        "0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "19.8 ms", "999 s",
        "30.0 min", "2.50 h",
    ];
    assert_eq!(times.map(|time| units::time(Nanos(time))), expected);
    assert_eq!([0, 999, 1_002_030].map(units::count), ["0", "999", "1,002,030"]);
    assert_eq!([0.0, 0.004, 0.755].map(units::percent), ["0%", "<1%", "76%"]);
}

#[test]
fn host_time_stays_out_of_gpu_columns() {
    let report = report([
        (None, on_gpu("kernel", &[MS])),
        (None, on_host("unknown", &[5 * MS], Reason::NoStream)),
    ]);
    assert_eq!(cells(&report, "unknown"), "1 - - - - - 5.00 ms");
    assert!(report.to_string().contains("`stream = <your stream>`"));
}

#[test]
fn no_driver_gives_labelled_host_times_and_one_note() {
    let mut report = report([
        (None, on_host("step", &[5 * MS; 2], Reason::NoDriver)),
        (Some(0), on_host("part", &[MS; 4], Reason::NoDriver)),
    ]);
    report.notes.push(Note { topic: Topic::Driver, text: "no CUDA driver was found".to_owned() });
    insta::assert_snapshot!(report.to_string());
}

#[test]
fn totals_that_miss_calls_are_marked() {
    let sampled = on_gpu("sampled", &[MS; 10]).missing(Reason::SampledOut, 90);
    let half_idle =
        on_gpu("idle", &[MS; 5]).missing(Reason::NoGpuWork, 5).missing(Reason::SampledOut, 90);
    let lossy = on_gpu("lossy", &[MS; 10]).missing(Reason::ContextDestroyed, 2);
    let report = report([(None, sampled), (None, half_idle), (None, lossy)]);
    assert!(cells(&report, "sampled").starts_with("100 ~100 ms"));
    assert!(cells(&report, "idle").starts_with("100 ~50.0 ms"));
    assert!(cells(&report, "lossy").starts_with("12 >10.0 ms"));
}

#[test]
fn replays_that_were_all_warmup_are_shown_and_labelled() {
    let report = report([(None, on_gpu("layer", &[]).replayed().warmed_by(&[MS; 3]))]);
    assert!(cells(&report, "layer").starts_with("(warm-up) 3 3.00 ms - 1.00 ms"));
    assert!(!report.to_string().contains("no replay was timed"));
}

#[test]
fn kernels_are_scaled_up_with_their_function() {
    let kernels = vec![Kernel { name: "gemm".to_owned(), calls: 20, total_ns: Nanos(9 * MS) }];
    let sampled = on_gpu("f", &[MS; 10]).missing(Reason::SampledOut, 90);
    assert_eq!(
        cells(&report([(None, Function { kernels, ..sampled })]), "· gemm"),
        "~200 ~90.0 ms 90% 450 µs"
    );
}

#[test]
fn self_time_leaves_out_the_warmup_of_children() {
    let child = on_gpu("child", &[MS; 2]).warmed_by(&[5 * MS]).missing(Reason::NoGpuWork, 1);
    let mut report = report([(None, on_gpu("parent", &[10 * MS])), (Some(0), child)]);
    report.tree[1].warmup_in_parent_ns = Nanos(5 * MS);
    assert_eq!(cells(&report, "(self)"), "3.00 ms 30%");
}

#[test]
fn self_time_is_shown_only_where_it_is_sound() {
    let (parent, child) = (|| on_gpu("parent", &[10 * MS]), || on_gpu("child", &[MS]));
    let on = |streams: &[u32], function| Function {
        streams: streams.iter().map(|&id| stream(id)).collect(),
        ..function
    };
    let forking = Function { event_samples: 0, record_samples: 1, ..on(&[1, 2], parent()) };
    assert_eq!(self_time(parent(), child()), Some(Nanos(9 * MS)));
    assert_eq!(self_time(parent().replayed(), child().replayed()), Some(Nanos(9 * MS)));
    assert_eq!(self_time(parent(), on(&[15], child())), None);
    assert_eq!(self_time(forking, on(&[1, 2], child())), None);
    assert_eq!(self_time(parent(), child().missing(Reason::OtherStream, 1)), None);
    assert_eq!(self_time(parent(), child().missing(Reason::Captured, 1)), None);

    assert_eq!(self_time(parent(), child().replayed()), None);
    assert_eq!(self_time(parent(), on_gpu("child", &[11 * MS])), None);
}

#[test]
fn self_time_under_sampling_is_marked_as_an_estimate() {
    let parent = on_gpu("parent", &[10 * MS]).missing(Reason::SampledOut, 9);
    let child = on_gpu("child", &[MS; 2]).missing(Reason::SampledOut, 38);
    assert_eq!(cells(&report([(None, parent), (Some(0), child)]), "(self)"), "~60.0 ms 60%");
    let sampled = |name| on_gpu(name, &[MS]).missing(Reason::SampledOut, 9);
    assert_eq!(self_time(sampled("parent"), sampled("child")), None);
}

#[test]
fn replays_are_not_counted_again_in_their_launcher() {
    let report = report([
        (None, on_gpu("upload", &[100 * MS])),
        (None, on_gpu("launch", &[MS; 900])),
        (None, on_gpu("capture", &[50 * US])),
        (Some(2), on_gpu("layer", &[900 * US; 900]).replayed()),
    ]);
    assert!(cells(&report, "launch").starts_with("900 900 ms 90%"));
    assert!(cells(&report, "layer").starts_with("901 810 ms 81%"));
    assert_eq!(CallTree::new(&report.tree, Clock::Gpu).roots, [1, 2, 0]);
}

#[test]
fn a_parent_with_no_gpu_time_sorts_by_its_children() {
    let report = report([
        (None, on_gpu("light", &[MS])),
        (None, on_host("outer", &[US], Reason::NoStream)),
        (Some(1), on_gpu("heavy", &[3 * MS])),
    ]);
    assert_eq!(CallTree::new(&report.tree, Clock::Gpu).roots, [1, 0]);
    assert!(cells(&report, "heavy").starts_with("1 3.00 ms 75%"));
}

#[test]
fn host_bound_needs_an_idle_gpu_in_a_typical_call() {
    let function = |busy: &[u64]| on_gpu("f", &[5100 * US]).busy_for(busy);
    assert!(figures::host_bound(&function(&[20])).is_some_and(|idle| (idle - 0.98).abs() < 0.01));
    // The first call loaded a module while the GPU waited.
    assert_eq!(figures::host_bound(&function(&[3, 990])), None);
    let waiting = Function { idle_permille: function(&[1000]).idle_permille, ..function(&[20]) };
    assert_eq!(figures::host_bound(&waiting), None);
    assert!(figures::is_mostly_idle(&waiting));
    assert!(!figures::is_mostly_idle(&on_gpu("f", &[6 * US]).busy_for(&[200])));
}

#[test]
fn a_lower_bound_is_marked_and_gives_no_verdict_or_self_time() {
    let lower_bounds = [(Shortfall::OtherThreads, 2)].into();
    let parent = Function { lower_bounds, ..on_gpu("parent", &[5 * MS; 2]).busy_for(&[20]) };
    let report = report([(None, parent), (Some(0), on_gpu("child", &[MS]))]);
    assert!(cells(&report, "parent").starts_with("2 >10.0 ms"));
    let summary = report.to_string();
    assert!(summary.contains("lower bound for 2 calls of parent"), "{summary}");
    assert!(!summary.contains("host-bound") && !summary.contains("(self)"), "{summary}");
}

#[test]
fn replays_are_part_of_the_launcher_that_they_are_listed_under() {
    let layer = Function { event_samples: 0, replay_samples: 1, ..on_gpu("layer", &[MS]) };
    assert_eq!(self_time(on_gpu("launch", &[3 * MS]), layer), Some(Nanos(2 * MS)));
}

#[test]
fn many_functions_share_their_notes() {
    let nodes = (0..200).map(|number| {
        let function = on_gpu(&format!("f{number}"), &[MS]).warmed_by(&[MS]).busy_for(&[100]);
        (None, Function { streams: vec![stream(number)], ..function.missing(Reason::Backlog, 2) })
    });
    let mut report = report(nodes);
    report.never_called = (0..200).map(|number| format!("unused{number}")).collect();
    let summary = report.to_string();
    let below = summary.rsplit("\n\n").next().unwrap();
    assert!(below.lines().count() < 20, "{below}");
    assert!(below.contains("400 calls of f0, f1, f10, f100 and 196 more"), "{below}");
}
