//! The simulator's graph callbacks and node ids, against those of an H100 with CUDA 13.0.
//!
//! A node is written `graph.index`, in hex. `+n` is its creation, `-n` its destruction, `n<m` says
//! that it is a clone of `m`, and `n:m` that it depends on `m`.

use std::ffi::c_void;
use std::sync::Mutex;

use crate::host::{Gpu, Graph, Lane, ROUNDS, US, cupti};
use crate::runner::{Run, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program) in [
        ("update", update as fn(&Lane, u64)),
        ("children", children),
        ("copy-and-host-node", copy_and_host_node),
        ("loop", while_loop),
    ] {
        let program = move || {
            cupti::subscribe(log, cupti::RESOURCE);
            let gpu = Gpu::open();
            cupti::trace();
            program(&gpu.lane(), gpu.allocate(16));
        };
        let check = |run: &Run| run.equal("stderr", run.stderr.as_str(), "");
        let scenario = suite.add(format!("driver/graph-callbacks/{name}"), program, check);
        scenario.simulated().summaries(0).without_report().env("GPU_TIMED", "off");
    }
}

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn written(id: u64) -> String {
    format!("{:x}.{:x}", id >> 32, id as u32)
}

extern "C" fn log(_user: usize, _domain: u32, id: u32, data: *const c_void) {
    if !matches!(id, 13..=15 | 20) {
        return;
    }
    // SAFETY: these ids are a graph's.
    let data = unsafe { cupti::graph_data(data) };
    let name = |node| written(cupti::node_id(node));
    let node = name(data.node);
    LOG.lock().unwrap().push(match id {
        cupti::NODE_CREATED => format!("+{node}"),
        14 => format!("-{node}"),
        15 => format!("{node}:{}", name(data.dependency)),
        _ => format!("{node}<{}", name(data.original_node)),
    });
}

fn take_log() -> String {
    std::mem::take(&mut *LOG.lock().unwrap()).join(" ")
}

fn records(lane: &Lane, graph: &Graph) -> String {
    lane.replay(graph, 1);
    lane.sync();
    cupti::traced_nodes().into_iter().map(written).collect::<Vec<_>>().join(" ")
}

fn pair(lane: &Lane, cell: u64) -> Graph {
    lane.capture(|| {
        lane.fold(cell, 1);
        lane.zero(cell + 8, 8);
    })
}

fn update(lane: &Lane, cell: u64) {
    let graph = pair(lane, cell);
    assert_eq!(take_log(), "+1.0 1.1:1.0 +1.1 +2.0 2.0<1.0 +2.1 2.1<1.1 2.1:2.0 3.1:3.0");
    let other = pair(lane, cell);
    graph.update(&other).unwrap();
    graph.patch(0, [cell, 7]);
    assert_eq!(records(lane, &graph), "2.0 2.1");
    assert_eq!(lane.read(cell), 7);
    assert_eq!(graph.shape(), [vec![], vec![0]]);
    take_log();
    drop(graph);
    assert_eq!(take_log(), "-3.0 -3.1 -2.0 -2.1 -1.0 -1.1");
}

fn children(lane: &Lane, cell: u64) {
    let graph = pair(lane, cell);
    let clone = graph.cloned();
    assert!(take_log().contains("+4.0 4.0<1.0 +4.1 4.1<1.1 4.1:4.0 +5.0 5.0<4.0"));
    let parent = Graph::of_children(&[&clone, &graph]);
    let stages = [
        "+8.0 8.0<4.0 +8.1 8.1<4.1 8.1:8.0 +7.0",
        "7.1:7.0 +9.0 9.0<1.0 +9.1 9.1<1.1 9.1:9.0 +7.1",
        "+b.0 b.0<8.0 +b.1 b.1<8.1 b.1:b.0 +a.0 a.0<7.0",
        "+c.0 c.0<9.0 +c.1 c.1<9.1 c.1:c.0 +a.1 a.1<7.1 a.1:a.0",
        "e.1:e.0 +d.0 f.1:f.0 +d.1 d.1:d.0",
        "a.1:a.3 -a.0 a.4:a.3 -a.1",
    ];
    assert_eq!(take_log(), stages.join(" "));
    assert_eq!(records(lane, &parent), "a.2 a.3 a.4 a.5");
}

fn copy_and_host_node(lane: &Lane, cell: u64) {
    let graph = lane.capture(|| {
        lane.spin(US);
        lane.copy(cell, cell + 8, 8);
        lane.host_node(|| ());
        lane.spin(US);
    });
    assert!(take_log().ends_with("3.3:3.2 +2.4 2.4:2.0 2.2:2.4 -2.1"));
    assert_eq!(records(lane, &graph), "2.0 2.1 2.3");
}

fn while_loop(lane: &Lane, cell: u64) {
    let graph = lane.capture_loop(cell, || lane.spin(US));
    let stages = [
        "+1.0 +2.0 2.1:2.0 +2.1",
        "+4.0 4.0<2.0 +4.1 4.1<2.1 4.1:4.0 +3.0 3.0<1.0",
        "6.1:6.0 +5.0 +3.3 3.0:3.3 +3.4 3.4:3.2",
    ];
    assert_eq!(take_log(), stages.join(" "));
    assert_eq!(records(lane, &graph), ["3.1 3.2"; ROUNDS as usize].join(" "));
}
