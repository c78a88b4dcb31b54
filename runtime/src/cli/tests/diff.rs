use fastrand::Rng;

use crate::Report;
use crate::cli::diff::{Comparison, parse_percent};
use crate::report::example::{MS, US, on_gpu, on_host, report, single};
use crate::report::{Function, Reason};

/// A run as GPUs give them: tight, shifted as a whole, with a cold first call and outliers.
fn run(random: &mut Rng, kernel: u64) -> Report {
    let shift = (random.f64() - 0.5) * 1000.0_f64.max(kernel as f64 * 0.02);
    let typical = ((kernel + 3 * US) as f64 + shift) as u64;
    let time = |call| match (call, random.u32(..30)) {
        (0, _) => 50 * MS,
        (_, 0) => typical * random.u64(2..20),
        _ => typical + random.u64(..200),
    };
    single(&(0..100).map(time).collect::<Vec<_>>())
}

fn alarms(old: &Report, new: &Report) -> usize {
    Comparison::new(old, new, Some(0.05)).regressions().count()
}

#[test]
fn unchanged_runs_raise_no_alarm() {
    let mut random = Rng::with_seed(1);
    for kernel in [US, 5 * US, 20 * US, 100 * US, MS, 200 * MS] {
        for _ in 0..100 {
            assert_eq!(
                alarms(&run(&mut random, kernel), &run(&mut random, kernel)),
                0,
                "{kernel} ns"
            );
        }
    }
}

#[test]
fn a_kernel_a_tenth_slower_is_caught() {
    let mut random = Rng::with_seed(2);
    for kernel in [30 * US, 100 * US, MS, 200 * MS] {
        for _ in 0..100 {
            assert_eq!(
                alarms(&run(&mut random, kernel), &run(&mut random, kernel + kernel / 10)),
                1,
                "{kernel} ns"
            );
        }
    }
}

#[test]
fn host_time_is_never_compared_with_gpu_time() {
    let host_only = report([(None, on_host("app::step", &[50 * MS; 20], Reason::NoDriver))]);
    let comparison = Comparison::new(&single(&[MS; 20]), &host_only, Some(0.05));
    assert!(!comparison.compared_any());
    assert!(comparison.text().contains("the new report has no GPU times"));
    assert_eq!(comparison.regressions().count(), 0);
}

#[test]
fn a_change_of_method_is_no_regression() {
    let records =
        Function { event_samples: 0, record_samples: 20, ..on_gpu("app::step", &[20 * US; 20]) };
    assert_eq!(alarms(&report([(None, records)]), &single(&[23 * US; 20])), 0);
    assert_eq!(alarms(&single(&[20 * US; 20]), &single(&[23 * US; 20])), 1);
}

fn every_verdict() -> Comparison {
    let timed = |name, time| on_gpu(name, &[time; 100]);
    let side = |factor: u64, own_function| {
        let functions = [
            timed("app::attention", 900 * US + 90 * US * factor),
            timed("app::norm", 100 * US + 4 * US * factor),
            timed("app::mlp", 400 * US - 100 * US * factor),
            timed("app::embed", 200 * US + US * factor),
            timed("app::tiny", 5 * US + US * factor),
            timed("app::sample", 3 * MS + 300 * US * factor).busy_for(&[300]),
            on_gpu("app::spiky", &[vec![MS; 70], vec![MS + 2 * MS * factor; 30]].concat()),
            on_gpu("app::load", &[MS + MS * factor]),
            on_host("app::tokenise", &[MS + MS * factor; 20], Reason::NoGpuWork),
            timed(own_function, MS),
        ];
        report(functions.map(|function| (None, function)))
    };
    let (old, mut new) = (side(0, "app::softmax"), side(1, "app::flash"));
    new.processes[0].devices[0].name = "Other GPU".to_owned();
    Comparison::new(&old, &new, Some(0.05))
}

#[test]
fn as_text() {
    insta::assert_snapshot!(every_verdict().text());
}

#[test]
fn as_markdown() {
    insta::assert_snapshot!(every_verdict().markdown());
}

#[test]
fn percentages_read_as_people_type_them() {
    for text in ["5%", "5", " 5 % ", "5.0%", "+5%"] {
        assert_eq!(parse_percent(text), Ok(0.05), "{text}");
    }
    assert_eq!(parse_percent("0.5%"), Ok(0.005));
    for text in ["0.05", "-5%", "five", "", "NaN", "inf%", "2,5%"] {
        assert!(parse_percent(text).is_err(), "{text}");
    }
}
