//! Work that overlaps without timing overlaps with it, and events are used with care.

use super::{around, around_on, was_called};
use crate::host::{Chain, Gpu, Lane, MS, Poller, US, hidden, named, named_idle, simulator};
use crate::runner::{Run, Slack, Suite};

const ROUNDS: u64 = 3;
const LINKS: u64 = 20;

pub fn add(suite: &mut Suite) {
    for (kind, step) in [("named", named as fn(&str, &Lane, u64)), ("hidden", hidden)] {
        let check = move |run: &Run| {
            run.measures(&format!("{kind}[wide]"), 32 * ROUNDS, 50 * MS, Slack::QueueEmpty);
        };
        suite.add(format!("harmless/32-streams/{kind}"), move || many_streams(step), check).alone();
    }
    let check = |run: &Run| {
        for name in ["around[link]", "around_on[link]"] {
            run.counts(name, ROUNDS * LINKS, &[]);
            run.times(name, run.row(name).gpu_ns, MS, Slack::Nanos(MS + 150 * US));
        }
    };
    suite.add("harmless/dependent-launches", dependent_launches, check).alone();
    let check = was_called("named_idle[getter]", 100);
    suite.add("harmless/no-events-for-getters", getters, check).simulated();
    let check = |run: &Run| run.measures("named[pending]", 10, MS, Slack::QueueEmpty);
    let scenario = suite.add("harmless/no-early-readings", no_early_readings, check);
    // As under compute-sanitizer, which takes an early reading for an error.
    scenario.simulated().with_notes().env("NVIDIA_PROCESS_INJECTION_XML_TARGET_SETTINGS", "set");
    let scenario =
        suite.add("harmless/no-failed-calls", no_failed_calls, was_called("named[before]", 1));
    scenario.simulated().with_notes().env("NVIDIA_PROCESS_INJECTION_XML_TARGET_SETTINGS", "set");
    let check = was_called("hidden[wide]", 32 * 60);
    suite
        .add("harmless/records-stay-on-for-the-exact-calls", exact_calls, check)
        .simulated()
        .with_lower_bounds();
}

/// No round takes as long as `limit`.
fn rounds(limit: u64, round: impl Fn()) {
    let times: Vec<_> = (0..ROUNDS).map(|_| simulator::time(&round)).collect();
    println!("rounds of {:?} µs", times.iter().map(|time| time / US).collect::<Vec<_>>());
    assert!(times.iter().all(|&time| time < limit), "the overlap was lost");
}

fn many_streams(step: fn(&str, &Lane, u64)) {
    let gpu = Gpu::open();
    let lanes = [(); 32].map(|()| gpu.lane());
    rounds(90 * MS, || {
        for lane in &lanes {
            step("wide", lane, 50 * MS);
        }
        gpu.sync();
    });
}

/// Untimed, a round takes one millisecond more than it has links. With events it takes two each.
fn dependent_launches() {
    let chain = Chain::on(Gpu::open().lane());
    let link = || chain.link(MS);
    let ways: [&dyn Fn(); 2] = [&|| around("link", link), &|| around_on("link", &chain.lane, link)];
    for timed_link in ways {
        rounds((LINKS + 5) * MS, || {
            (0..LINKS).for_each(|_| timed_link());
            chain.lane.sync();
        });
    }
}

fn getters() {
    let lane = Gpu::open().lane();
    for _ in 0..100 {
        named_idle("getter", &lane);
        around("getter", || ());
    }
    assert_eq!(simulator::events_recorded(), 0);
}

/// The report looks at events that cannot have been reached.
fn no_early_readings() {
    let lane = Gpu::open().lane();
    named("first", &lane, US);
    let poller = Poller::start(&lane);
    (0..10).for_each(|_| named("pending", &lane, MS));
    let _ = gpu_timed::report();
    std::thread::sleep(std::time::Duration::from_millis(100));
    poller.stop();
    let _ = gpu_timed::report();
    assert_eq!(simulator::early_readings(), 0);
}

/// The host's own release ends the context, since ours has been given back.
fn no_failed_calls() {
    let gpu = Gpu::open();
    named("before", &gpu.lane(), US);
    gpu.sync();
    std::thread::sleep(std::time::Duration::from_millis(300));
    drop(gpu);
    let _ = gpu_timed::report();
    assert_eq!(simulator::failed_calls(), 0);
}

/// They are over the budget and all measured, and turning records on takes longer than a launch.
fn exact_calls() {
    let gpu = Gpu::open();
    let lanes = [(); 32].map(|()| gpu.lane());
    for _ in 0..60 {
        for lane in &lanes {
            hidden("wide", lane, 100 * US);
        }
        gpu.sync();
    }
    let turns = simulator::tracing_turns();
    assert!(turns < 120, "records were turned on {turns} times");
}
