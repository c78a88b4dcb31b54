//! A replay of a captured call is a sample of that call, under the function that launched the graph.

use std::collections::BTreeMap;

use gpu_timed::gpu_timed;
use gpu_timed::report::Reason;

use crate::host::{CAPTURE_MODES, Gpu, Graph, Lane, MS, ROUNDS, US, hidden, named, on_threads};
use crate::runner::{Run, Slack, Suite};

/// A path in the tree, how many replays it has, and what each reads.
type Expected = &'static [(&'static str, u64, u64)];

const SHORT: u64 = 100 * US;
const LONG: u64 = 300 * US;

pub fn add(suite: &mut Suite) {
    for (name, program, expected) in [
        ("launchers", launchers as fn(&Gpu), LAUNCHERS),
        ("clones", clones, CLONES),
        ("children", children, CHILDREN),
        ("updates", updates, UPDATES),
        ("threads", threads, THREADS),
        ("copies-and-host-nodes", copies_and_host_nodes, COPIES),
        ("reused-handles", reused_handles, REUSED),
    ] {
        let check = move |run: &Run| check_replays(run, expected);
        suite.add(format!("replays/{name}"), move || program(&Gpu::open()), check).alone();
    }
    suite.add("replays/loop", while_loop, check_loop).alone().with_notes();
}

/// These paths have these replays, and no other path has any.
fn check_replays(run: &Run, expected: Expected) {
    let (mut paths, mut found) = (Vec::<String>::new(), BTreeMap::new());
    for node in &run.report.tree {
        let row = &node.function;
        let above = node.parent.map(|parent| format!("{}/", paths[parent])).unwrap_or_default();
        let name = row.name.rsplit("::").next().unwrap_or_default();
        let path = format!("{above}{name}[{}]", row.label.as_deref().unwrap_or_default());
        if row.replay_samples > 0 {
            found.insert(path.clone(), row.replay_samples);
        }
        if let Some(&(_, _, truth)) = expected.iter().find(|known| known.0 == path) {
            run.times(&path, row.gpu_ns.clone(), truth, Slack::Nanos(25 * US));
        }
        paths.push(path);
    }
    let expected = expected.iter().map(|&(path, replays, _)| (path.to_owned(), replays));
    run.equal("replays", found, expected.collect());
}

#[gpu_timed(label = label)]
fn launch(label: &str, lane: &Lane, graph: &Graph, times: u64) {
    lane.replay(graph, times);
    lane.sync();
}

#[gpu_timed(name = "layer", label = label)]
fn layer(label: &str, body: impl FnOnce()) {
    body();
}

const LAUNCHERS: Expected = &[
    ("launch[a]/layer[outer]", 2, SHORT + LONG),
    ("launch[a]/layer[outer]/hidden[inner]", 2, SHORT),
    ("launch[b]/layer[outer]", 3, SHORT + LONG),
    ("launch[b]/layer[outer]/hidden[inner]", 3, SHORT),
    ("layer[outer]", 4, SHORT + LONG),
    ("layer[outer]/hidden[inner]", 4, SHORT),
];

/// The function that made the capture gets none of them.
fn launchers(gpu: &Gpu) {
    let (lane, mut made) = (gpu.lane(), None);
    let outer = || {
        hidden("inner", &lane, SHORT);
        lane.spin(LONG);
    };
    layer("builds", || made = Some(lane.capture(|| layer("outer", outer))));
    let graph = made.unwrap();
    launch("a", &lane, &graph, 2);
    launch("b", &lane, &graph, 3);
    lane.replay(&graph, 4);
    lane.sync();
}

fn short_then_long(lane: &Lane) -> Graph {
    lane.capture(|| {
        named("short", lane, SHORT);
        lane.spin(SHORT);
        hidden("long", lane, LONG);
    })
}

const CLONES: Expected =
    &[("launch[clone]/named[short]", 3, SHORT), ("launch[clone]/hidden[long]", 3, LONG)];

/// A clone of a clone, whose originals are gone.
fn clones(gpu: &Gpu) {
    let lane = gpu.lane();
    let graph = short_then_long(&lane).cloned().cloned();
    launch("clone", &lane, &graph, 3);
}

const CHILDREN: Expected = &[
    ("launch[parent]/named[short]", 6, SHORT),
    ("launch[parent]/hidden[long]", 6, LONG),
    ("launch[nested]/named[short]", 4, SHORT),
    ("launch[nested]/hidden[long]", 4, LONG),
    ("launch[nested]/named[other]", 2, 2 * LONG),
];

/// One captured call runs twice in a replay, as a child and as its clone.
fn children(gpu: &Gpu) {
    let lane = gpu.lane();
    let child = short_then_long(&lane);
    let parent = Graph::of_children(&[&child.cloned(), &child]);
    drop(child);
    launch("parent", &lane, &parent, 3);
    let other = lane.capture(|| named("other", &lane, 2 * LONG));
    launch("nested", &lane, &Graph::of_children(&[&other, &parent]), 2);
}

const UPDATES: Expected = &[
    ("named[first]", 2, SHORT),
    ("hidden[second]", 3, LONG),
    ("launch[patched]/named[patched]", 5, 2 * LONG),
];

/// Records keep the first capture's ids, and earlier replays are still queued at each update.
fn updates(gpu: &Gpu) {
    let lane = gpu.lane();
    let graph = lane.capture(|| named("first", &lane, SHORT));
    lane.spin(5 * MS);
    lane.replay(&graph, 2);
    graph.update(&lane.capture(|| hidden("second", &lane, LONG))).unwrap();
    let longer = lane.capture(|| (0..2).for_each(|_| named("refused", &lane, SHORT)));
    assert!(graph.update(&longer).is_err());
    lane.replay(&graph, 3);
    graph.update(&lane.capture(|| lane.spin(2 * LONG))).unwrap();
    lane.replay(&graph, 4);
    lane.sync();

    let graph = lane.capture(|| named("patched", &lane, SHORT));
    graph.patch(0, [2 * LONG, 0]);
    launch("patched", &lane, &graph, 5);
}

const THREADS: Expected = &[
    ("launch[0]/hidden[0]", 40, SHORT),
    ("launch[1]/hidden[1]", 40, 2 * SHORT),
    ("launch[2]/hidden[2]", 40, 3 * SHORT),
    ("launch[elsewhere]/hidden[moved]", 3, LONG),
];

fn threads(gpu: &Gpu) {
    let lanes = [(); 3].map(|()| gpu.lane());
    on_threads(3, |index| {
        let (lane, label) = (&lanes[index as usize], index.to_string());
        for _ in 0..20 {
            let step = || hidden(&label, lane, (index + 1) * SHORT);
            launch(&label, lane, &lane.try_capture(CAPTURE_MODES[1], step).unwrap(), 2);
        }
    });
    let [first, second, _] = lanes;
    let graph = first.capture(|| hidden("moved", &first, LONG));
    std::thread::spawn(move || launch("elsewhere", &second, &graph, 3)).join().unwrap();
}

const COPIES: Expected = &[("layer[mixed]", 3, LONG), ("hidden[after]", 3, SHORT)];

/// The driver replaces the copy's node, and the host node makes no record.
fn copies_and_host_nodes(gpu: &Gpu) {
    let (lane, cells) = (gpu.lane(), gpu.allocate(16));
    let graph = lane.capture(|| {
        layer("mixed", || {
            lane.zero(cells, 16);
            lane.spin(LONG);
            lane.copy(cells, cells + 8, 8);
        });
        lane.host_node(|| ());
        hidden("after", &lane, SHORT);
    });
    lane.replay(&graph, 3);
    lane.sync();
}

const REUSED: Expected = &[("named[timed]", 10, SHORT)];

/// An untimed graph's nodes get the addresses of a timed one's, whose replay may still be queued.
fn reused_handles(gpu: &Gpu) {
    let lane = gpu.lane();
    for _ in 0..10 {
        lane.replay(&lane.capture(|| named("timed", &lane, SHORT)), 1);
        lane.replay(&lane.capture(|| lane.spin(LONG)), 1);
    }
    lane.sync();
}

fn while_loop() {
    let gpu = Gpu::open();
    let (lane, cell) = (gpu.lane(), gpu.allocate(8));
    lane.zero(cell, 8);
    let graph = lane.capture_loop(cell, || named("body", &lane, MS));
    (0..5).for_each(|_| launch("loop", &lane, &graph, 1));
    assert_eq!(lane.read(cell), 5 * ROUNDS);
}

/// The body may go unmeasured, but it must not read one round for a whole replay.
fn check_loop(run: &Run) {
    // A first call is timed from records, and the loop has none of its own.
    run.loses_at_most("launch[loop]", 5, 1, &[Reason::NoRecords]);
    run.reads("launch[loop]", ROUNDS * MS, Slack::Nanos(MS));
    let busy = run.row("launch[loop]").busy_ns;
    run.expect(busy.is_none_or(|busy| busy.min.0 >= ROUNDS * MS), "no partial busy time");
    let body = run.row("named[body]").gpu_ns;
    let total = body.map_or(0, |gpu| gpu.total.0 / MS);
    run.expect(total == 0 || total == 5 * ROUNDS, "all of the body's time or none");
}
