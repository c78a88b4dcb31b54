//! Memory stays flat where records or contexts could pile up.

use super::{around, was_called};
use crate::host::process::resident_mb;
use crate::host::{Gpu, Poller, US, hidden, named};
use crate::runner::Suite;

const REPLAYS: u64 = 300;
const CONTEXTS: u64 = 8;

pub fn add(suite: &mut Suite) {
    let check = was_called("around[main]", 1);
    suite.add("harmless/memory/replays-beside-a-poller", replays, check).alone().with_notes();
    let check = was_called("hidden[churn]", 2 * CONTEXTS * 20);
    suite.add("harmless/memory/context-churn", context_churn, check).alone();
}

/// The first half fills pools and caches. The second must add little.
fn stays_flat(most_mb: f64, half: impl Fn()) {
    let [before, after] = [(); 2].map(|()| {
        half();
        let _ = gpu_timed::report();
        resident_mb()
    });
    println!("grew {:.1} MB", after - before);
    assert!(after - before < most_mb);
}

/// The open call has a kernel that never ends, so none of its 600,000 records can be closed out.
fn replays() {
    let gpu = Gpu::open();
    let (lane, other) = (gpu.lane(), gpu.lane());
    let graph = lane.capture(|| (0..1_000).for_each(|_| lane.idle()));
    around("main", || {
        let poller = Poller::start(&other);
        stays_flat(8.0, || {
            for _ in 0..REPLAYS {
                lane.replay(&graph, 1);
                lane.sync();
            }
        });
        poller.stop();
    });
}

fn context_churn() {
    stays_flat(16.0, || {
        for _ in 0..CONTEXTS {
            let lane = Gpu::open().lane();
            let graph = lane.capture(|| named("captured", &lane, US));
            (0..20).for_each(|_| hidden("churn", &lane, US));
            lane.replay(&graph, 1);
            lane.sync();
        }
    });
}
