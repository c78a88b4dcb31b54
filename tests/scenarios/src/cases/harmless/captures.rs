//! The host's captures survive, and its graphs are as it made them.

use std::sync::Mutex;

use super::{around, around_on, was_called};
use crate::host::{CAPTURE_MODES, Gpu, Lane, US, hidden, named, on_threads, start_timing};
use crate::runner::{Run, Suite};

const REQUESTS: u64 = 300;

pub fn add(suite: &mut Suite) {
    for (name, program) in
        [("shared-stream", shared_stream as fn()), ("legacy-beside-a-capture", legacy_beside)]
    {
        let check = was_called("around[launch]", REQUESTS);
        suite.add(format!("harmless/{name}"), program, check).env("GPU_SIM_RACE_US", "200");
    }
    let check = |run: &Run| run.expect(run.has_row("around[fold]"), "a row");
    suite.add("harmless/patched-node", patched_node, check);
    let check = |run: &Run| run.expect(run.has_row("named[b]"), "a row");
    suite.add("harmless/update-across-callers", updates, check);
}

/// One thread captures while two launch. They take turns, but inside their timed calls.
fn take_turns(gpu: &Gpu, captured: &Lane, launched: &Lane) {
    let (turn, cell) = (Mutex::new(()), gpu.allocate(8));
    launched.zero(cell, 8);
    let launch = || {
        let _turn = turn.lock().unwrap();
        launched.fold(cell, 1);
    };
    let capture = || {
        let _turn = turn.lock().unwrap();
        let graph = captured.try_capture(CAPTURE_MODES[1], || captured.spin(US));
        assert_eq!(graph.expect("the capture survives").nodes(), 1);
    };
    on_threads(3, |thread| {
        for _ in 0..REQUESTS {
            match thread {
                0 => capture(),
                1 => around("launch", launch),
                _ => around_on("launch", launched, launch),
            }
            // The lock is not fair.
            std::thread::sleep(std::time::Duration::from_micros(50));
        }
    });
    let expected = (0..2 * REQUESTS).fold(0_u64, |sum, _| sum.wrapping_mul(3).wrapping_add(1));
    assert_eq!(launched.read(cell), expected);
}

fn shared_stream() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    take_turns(&gpu, &lane, &lane);
}

fn legacy_beside() {
    let gpu = Gpu::open();
    take_turns(&gpu, &gpu.blocking(), &gpu.legacy());
}

/// The host finds its kernel as the graph's first node, and as its last.
fn patched_node() {
    let gpu = Gpu::open();
    let (lane, cell) = (gpu.lane(), gpu.allocate(8));
    start_timing();
    let graph = lane.capture(|| around("fold", || lane.fold(cell, 1)));
    assert_eq!(graph.shape(), [[0; 0]]);
    for (place, value) in [(0, 7), (graph.nodes() - 1, 9)] {
        graph.patch(place, [cell, value]);
        lane.zero(cell, 8);
        lane.replay(&graph, 1);
        assert_eq!(lane.read(cell), value);
    }
}

/// The same two kernels, reached through different timed functions and labels.
fn updates() {
    let lane = Gpu::open().lane();
    start_timing();
    let ways: [&dyn Fn(); 5] = [
        &|| (0..2).for_each(|_| named("a", &lane, US)),
        &|| ["a", "b"].into_iter().for_each(|label| named(label, &lane, US)),
        &|| around("outer", || (0..2).for_each(|_| hidden("a", &lane, US))),
        &|| around("both", || (0..2).for_each(|_| lane.spin(US))),
        &|| (0..2).for_each(|_| lane.spin(US)),
    ];
    for first in ways {
        let graph = lane.capture(first);
        for second in ways {
            graph.update(&lane.capture(second)).expect("the same shape");
            lane.replay(&graph, 1);
        }
        lane.sync();
    }
}
