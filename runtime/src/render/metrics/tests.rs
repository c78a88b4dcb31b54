use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use metrics::atomics::AtomicU64;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use super::{CALLS, GPU_QUANTILE, GPU_TIME, Publisher, UNMEASURED_CALLS};
use crate::Report;
use crate::report::Reason;
use crate::report::example::{MS, on_gpu, report, single};

/// Keeps each series under its name and its labels' values.
#[derive(Default)]
struct Store(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Store {
    fn series(&self, key: &Key) -> Arc<AtomicU64> {
        let name =
            key.labels().fold(key.name().to_owned(), |name, label| name + " " + label.value());
        self.0.lock().unwrap().entry(name).or_default().clone()
    }

    fn read(&self, name: &str, labels: &str) -> Option<u64> {
        Some(self.0.lock().unwrap().get(&format!("{name} {labels}"))?.load(Ordering::Relaxed))
    }

    fn publish(&self, publisher: &mut Publisher, report: &Report) {
        metrics::with_local_recorder(self, || publisher.publish(report));
    }
}

impl Recorder for Store {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn counters_carry_on_across_resets() {
    let (store, mut publisher) = (Store::default(), Publisher::default());
    let steps = [
        (single(&[MS; 3]), 3),
        (single(&[MS; 5]), 5),
        (single(&[MS; 2]), 7),
        (Report::default(), 7),
        (single(&[MS; 9]), 16),
    ];
    for (report, calls) in steps {
        store.publish(&mut publisher, &report);
        assert_eq!(store.read(CALLS, "app::step"), Some(calls));
        assert_eq!(store.read(GPU_TIME, "app::step"), Some(calls * MS));
    }
    assert_eq!(store.read(GPU_QUANTILE, "app::step 0.99"), Some(0.001_f64.to_bits()));
}

#[test]
fn a_recorder_installed_late_misses_nothing() {
    let (store, mut publisher) = (Store::default(), Publisher::default());
    publisher.publish(&single(&[MS; 3]));
    store.publish(&mut publisher, &single(&[MS; 4]));
    assert_eq!(store.read(CALLS, "app::step"), Some(4));
}

#[test]
fn calls_in_flight_are_not_counted_as_lost() {
    let store = Store::default();
    let function = on_gpu("f", &[]).missing(Reason::Unfinished, 2).missing(Reason::Backlog, 1);
    store.publish(&mut Publisher::default(), &report([(None, function)]));
    assert_eq!(store.read(UNMEASURED_CALLS, "f backlog"), Some(1));
    assert_eq!(store.read(UNMEASURED_CALLS, "f unfinished"), None);
    assert_eq!(store.read(GPU_TIME, "f"), None);
}
