//! One thread of a random program. Locks are taken inside timed calls, where they can do most harm.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use gpu_timed::gpu_timed;

use super::program::{Engine, HOST_SUM, Kind, Shared};
use crate::host::{CAPTURE_MODES, GLOBAL, Gpu, Graph, Lane, US};

const STEPS: usize = 60;
const LABELS: [&str; 3] = ["a", "b", "c"];

#[gpu_timed(label = label)]
fn unnamed(label: &str, body: &mut dyn FnMut()) {
    body();
}

#[gpu_timed(label = label, stream = lane.stream)]
fn naming(label: &str, lane: &Lane, body: &mut dyn FnMut()) {
    body();
}

/// Runs `body` inside up to three timed calls, which `choice` picks.
fn timed(choice: u8, lane: &Lane, body: &mut dyn FnMut()) {
    let label = LABELS[usize::from(choice) % LABELS.len()];
    let mut inner = || timed(choice >> 3, lane, body);
    match choice & 3 {
        0 => body(),
        1 => naming(label, lane, &mut inner),
        _ => unnamed(label, &mut inner),
    }
}

pub struct Worker<'a> {
    shared: &'a Shared<'a>,
    random: Rng,
    /// For branches in its captures.
    side: Lane,
    /// One for each engine, as are the graphs.
    cells: Vec<u64>,
    graphs: Vec<Option<Graph>>,
    seen: Vec<String>,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared, random: Rng) -> Self {
        let side = shared.gpu.lane();
        let cells: Vec<_> = shared.engines.iter().map(|_| shared.gpu.allocate(8)).collect();
        for &cell in &cells {
            side.zero(cell, 8);
        }
        let graphs = cells.iter().map(|_| None).collect();
        Self { shared, random, side, cells, graphs, seen: Vec::new() }
    }

    pub fn run(mut self) -> Vec<String> {
        let engines = &self.shared.engines;
        for _ in 0..STEPS {
            let (at, choice) = (self.random.usize(..engines.len()), self.random.u8(..));
            timed(choice, &engines[at].lane, &mut || self.step(at));
        }
        (0..engines.len()).for_each(|at| self.read(at));
        let _rules = self.shared.rules.read().unwrap();
        drop((self.graphs, self.side));
        self.seen
    }

    fn step(&mut self, at: usize) {
        let engine = &self.shared.engines[at];
        match self.random.u32(..200) {
            0..60 => self.launch(at),
            60..100 if engine.kind != Kind::Legacy => self.capture(at),
            60..130 => self.replay(at),
            130..150 => self.host_function(engine),
            150..165 => self.passing_stream(at),
            165..180 => self.read(at),
            180..183 => _ = gpu_timed::report(),
            183 => self.passing_context(),
            _ => {}
        }
    }

    /// Runs `work` in the engine's turn, while no capture forbids what it may call.
    fn in_turn<T>(shared: &Shared, engine: &Engine, work: impl FnOnce(&Lane) -> T) -> T {
        let (_rules, _turn) = (shared.rules.read().unwrap(), engine.turn.lock().unwrap());
        work(&engine.lane)
    }

    fn launch(&mut self, at: usize) {
        let engine = &self.shared.engines[at];
        let _rules = (engine.kind == Kind::Legacy).then(|| self.shared.rules.read().unwrap());
        let _turn = engine.turn.lock().unwrap();
        engine.lane.spin(self.random.u64(..200) * US);
        engine.lane.fold(self.cells[at], self.random.u64(..));
    }

    fn read(&mut self, at: usize) {
        let (engine, cell) = (&self.shared.engines[at], self.cells[at]);
        let value = Self::in_turn(self.shared, engine, |lane| lane.read(cell));
        self.seen.push(format!("cell {at} holds {value}"));
    }

    /// The new graph updates the thread's last one on this engine, or failing that replaces it.
    fn capture(&mut self, at: usize) {
        let (engine, rules) = (&self.shared.engines[at], &self.shared.rules);
        let mode = CAPTURE_MODES[self.random.usize(..CAPTURE_MODES.len())];
        let forbids = mode == GLOBAL || engine.kind == Kind::Blocking;
        let _alone = forbids.then(|| rules.write().unwrap());
        let _together = (!forbids).then(|| rules.read().unwrap());
        let _turn = engine.turn.lock().unwrap();
        let graph = engine.lane.try_capture(mode, || {
            for _ in 0..self.random.usize(1..=2) {
                timed(self.random.u8(..), &engine.lane, &mut || self.add_nodes(at));
            }
        });
        let graph = graph.expect("the capture survives");
        let updated =
            self.graphs[at].as_ref().map(|old| old.update(&graph).map_err(|error| error.0));
        self.seen.push(format!("captured {:?}, update {updated:?}", graph.shape()));
        if updated != Some(Ok(())) {
            self.graphs[at] = Some(if self.random.bool() { graph.cloned() } else { graph });
        }
    }

    fn add_nodes(&mut self, at: usize) {
        let (lane, side) = (&self.shared.engines[at].lane, &self.side);
        let (cell, value) = (self.cells[at], self.random.u64(..));
        match self.random.u32(..6) {
            0 => lane.host_node(|| unnamed("a", &mut || _ = HOST_SUM.fetch_add(1, Relaxed))),
            1 => {
                lane.spin(US);
                side.wait_for(lane);
                timed(self.random.u8(..), side, &mut || side.fold(cell, value));
                lane.spin(20 * US);
                lane.wait_for(side);
            }
            _ => lane.fold(cell, value),
        }
    }

    fn replay(&mut self, at: usize) {
        let times = self.random.u64(1..4);
        if let Some(graph) = &self.graphs[at] {
            Self::in_turn(self.shared, &self.shared.engines[at], |lane| lane.replay(graph, times));
        }
    }

    fn host_function(&mut self, engine: &Engine) {
        let (choice, value) = (self.random.u8(..), self.random.u64(..1_000));
        // The engine outlives the function, so dropping this clone makes no CUDA call.
        let named = engine.lane.clone();
        let work = move || timed(choice, &named, &mut || _ = HOST_SUM.fetch_add(value, Relaxed));
        Self::in_turn(self.shared, engine, |lane| lane.host_function(10 * US, work));
    }

    /// A stream that is destroyed with its work still queued.
    fn passing_stream(&mut self, at: usize) {
        let (cell, choice, value) = (self.cells[at], self.random.u8(..), self.random.u64(..));
        Self::in_turn(self.shared, &self.shared.engines[at], |lane| {
            let passing = self.shared.gpu.lane();
            passing.wait_for(lane);
            timed(choice, &passing, &mut || {
                passing.spin(100 * US);
                passing.fold(cell, value);
            });
            lane.wait_for(&passing);
        });
    }

    /// A second context, which is destroyed while other threads go on launching in the first.
    fn passing_context(&mut self) {
        let _alone = self.shared.rules.write().unwrap();
        let gpu = Gpu::open_separate();
        let (lane, cell, value) = (gpu.lane(), gpu.allocate(8), self.random.u64(..));
        lane.zero(cell, 8);
        timed(self.random.u8(..), &lane, &mut || lane.fold(cell, value));
        self.seen.push(format!("another context gave {}", lane.read(cell)));
    }
}
