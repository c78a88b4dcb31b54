use fastrand::Rng;

use super::example::{MS, on_gpu, report, stats, wide_times};
use super::{Nanos, Report, Sketch, SketchBuilder, StatsBuilder};

fn sketch(values: &[u64]) -> Sketch {
    let mut builder = SketchBuilder::default();
    for &value in values {
        builder.add(value);
    }
    builder.build()
}

#[test]
fn quantiles_are_within_a_fifth_of_a_percent() {
    for seed in 0..200 {
        let mut values = wide_times(&mut Rng::with_seed(seed), 64);
        let sketch = sketch(&values);
        values.sort_unstable();
        for q in [0.001, 0.25, 0.5, 0.95, 0.99, 1.0] {
            let exact = values[(q * values.len() as f64).ceil() as usize - 1];
            let error = sketch.quantile(q).unwrap().abs_diff(exact);
            assert!(error <= exact / 500, "seed {seed}, q {q}: {error} off {exact}");
        }
    }
}

#[test]
fn merging_sketches_equals_sketching_everything() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        // Few bits fill every bucket, and many leave gaps.
        let bits = random.u32(1..=64);
        let parts: Vec<_> = (0..5).map(|_| wide_times(&mut random, bits)).collect();
        let mut merged = Sketch::default();
        for part in &parts {
            merged.merge(&sketch(part));
        }
        assert_eq!(merged, sketch(&parts.concat()), "seed {seed}");
    }
}

#[test]
fn a_sketch_survives_saving() {
    for seed in 0..50 {
        let sketch =
            sketch(&[wide_times(&mut Rng::with_seed(seed), 64), vec![0, u64::MAX]].concat());
        let saved = serde_json::to_string(&sketch).unwrap();
        assert_eq!(serde_json::from_str::<Sketch>(&saved).unwrap(), sketch);
    }
    let saved = serde_json::to_string(&sketch(&[3, 3, 511, 1000, 1001])).unwrap();
    assert_eq!(saved, r#""3 2 508 1 245 2""#);
}

#[test]
fn a_malformed_sketch_is_refused() {
    for text in ["1", "1 1 0 1", "1 0", "99999 1", "1 x", "1  1", "-1 1", "1 99999999999999999999"]
    {
        assert!(serde_json::from_value::<Sketch>(text.into()).is_err(), "{text}");
    }
}

#[test]
fn merged_statistics_equal_those_of_all_the_times() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let parts = [(); 3].map(|()| wide_times(&mut random, 40));
        let mut merged = on_gpu("f", &[]);
        for part in &parts {
            merged.merge(&on_gpu("f", part));
        }
        let all = parts.concat();
        let mean = all.iter().sum::<u64>() as f64 / all.len() as f64;
        let squares: f64 = all.iter().map(|&time| (time as f64 - mean).powi(2)).sum();
        let (mut merged, expected) = (merged.gpu_ns.unwrap(), stats(&all).unwrap());
        for stats in [&merged, &expected] {
            assert!((stats.mean / mean - 1.0).abs() < 1e-9, "seed {seed}");
            assert!(
                (stats.stddev / (squares / all.len() as f64).sqrt() - 1.0).abs() < 1e-9,
                "seed {seed}"
            );
        }
        (merged.mean, merged.stddev) = (expected.mean, expected.stddev);
        assert_eq!(merged, expected, "seed {seed}");
    }
}

#[test]
fn recursive_times_stay_out_of_the_total() {
    let mut builder = StatsBuilder::default();
    builder.add(Nanos(10), true);
    builder.add(Nanos(30), false);
    let stats = builder.build().unwrap();
    assert_eq!((stats.count, stats.total, stats.min), (2, Nanos(30), Nanos(10)));
}

#[test]
fn figures_are_saved_once_unless_callers_differ() {
    let original = report([
        (None, on_gpu("a", &[9 * MS])),
        (Some(0), on_gpu("shared", &[MS])),
        (None, on_gpu("shared", &[3 * MS])),
    ]);
    let saved = serde_json::to_value(&original).unwrap();
    assert_eq!(saved["tree"][0]["name"], "a");
    assert!(saved["tree"][0]["figures"].is_null());
    assert_eq!(saved["tree"][1]["figures"]["gpu_ns"]["total"], MS);
    assert_eq!(saved["functions"][1]["gpu_ns"]["total"], 4 * MS);
    assert_eq!(serde_json::from_value::<Report>(saved).unwrap(), original);
}
