//! Feature `metrics`: publishes the figures every second.

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use super::reports::report_now;
use crate::Report;
use crate::render::Publisher;
use crate::sync::lock;

const PERIOD: Duration = Duration::from_secs(1);

/// Held from the making of a report to its publishing, so that reports go out in order.
static PUBLISHER: LazyLock<Mutex<Publisher>> = LazyLock::new(Mutex::default);

pub(super) fn start() {
    super::spawn("gpu-timed-metrics", || {
        loop {
            std::thread::sleep(PERIOD);
            publish_now();
        }
    });
}

fn publish_now() {
    let mut publisher = lock(&PUBLISHER);
    publisher.publish(&report_now(false));
}

pub(super) fn publish_last() {
    // The host's recorder may use thread-locals, which an exiting thread has lost.
    if let Ok(thread) = std::thread::Builder::new().spawn(publish_now) {
        let _ = thread.join();
    }
}

/// Publishes the calls that `reset` is about to forget.
pub(super) fn publish_around(reset: impl FnOnce()) {
    let mut publisher = lock(&PUBLISHER);
    publisher.publish(&report_now(false));
    reset();
    publisher.publish(&Report::default());
}
