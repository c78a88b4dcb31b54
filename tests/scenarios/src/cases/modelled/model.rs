//! What each call of a program should read, worked out from the definition of `gpu`.
//!
//! One thread acts at a time and launches cost nothing, so one clock and the end of each stream's
//! queue are the whole state.

use std::collections::BTreeMap;

use super::program::{Action, Call, Program, STREAMS, Step};

/// What the calls of one row should read.
#[derive(Default)]
pub struct Truth {
    /// The label of the call that they are made in.
    pub parent: Option<usize>,
    pub times: Vec<u64>,
    /// How many kernels they launch themselves.
    pub kernels: u64,
    /// How many rows there are from this one down.
    pub family: u64,
}

/// The truth for each label.
pub fn truths(program: &Program) -> BTreeMap<usize, Truth> {
    let mut model = Model::default();
    for action in &program.actions {
        match action {
            &Action::Call { root, shift } => {
                model.shift = shift;
                model.call(&program.roots[root], &mut Work::default());
                model.shift = 0;
            }
            Action::Outside(step) => model.step(step, &mut Work::default()),
            Action::Report => {}
        }
    }
    model.truths
}

#[derive(Default)]
struct Model {
    now: u64,
    tails: [u64; STREAMS],
    shift: usize,
    truths: BTreeMap<usize, Truth>,
}

/// What an open call has done so far.
#[derive(Default)]
struct Work {
    label: Option<usize>,
    kernels: u64,
    descendants: u64,
    uses: [bool; STREAMS],
    stretches: Vec<(u64, u64)>,
}

impl Model {
    fn shifted(&self, stream: usize) -> usize {
        (stream + self.shift) % STREAMS
    }

    /// When an event that is recorded now would be reached, on each stream.
    fn reached(&self) -> [u64; STREAMS] {
        self.tails.map(|tail| tail.max(self.now))
    }

    fn step(&mut self, step: &Step, work: &mut Work) {
        match step {
            &Step::Spin { stream, nanos, after } => {
                let (stream, reached) = (self.shifted(stream), self.reached());
                let awaited = after.map_or(0, |other| reached[self.shifted(other)]);
                let start = reached[stream].max(awaited);
                self.tails[stream] = start + nanos;
                work.kernels += 1;
                work.uses[stream] = true;
                work.stretches.push((start, start + nanos));
            }
            Step::Pause(nanos) => self.now += nanos,
            Step::Sync(stream) => self.now = self.reached()[self.shifted(*stream)],
            Step::Call(call) => self.call(call, work),
            Step::Help(steps) | Step::Lend(steps) => self.steps(steps, work),
            Step::Bystander(_) => {}
        }
    }

    fn steps(&mut self, steps: &[Step], work: &mut Work) {
        for step in steps {
            self.step(step, work);
        }
    }

    fn call(&mut self, call: &Call, caller: &mut Work) {
        let (began, mut work) =
            (self.reached(), Work { label: Some(call.label), ..Work::default() });
        self.steps(&call.steps, &mut work);
        let used = || (0..STREAMS).filter(|&stream| work.uses[stream]);
        let latest = |moments: [u64; STREAMS]| used().map(|stream| moments[stream]).max().unwrap();
        work.stretches.push((latest(began), latest(self.reached())));

        let truth = self.truths.entry(call.label).or_default();
        truth.parent = caller.label;
        truth.times.push(covered(&mut work.stretches));
        truth.kernels += work.kernels;
        truth.family = 1 + work.descendants;
        caller.descendants += truth.family;
        used().for_each(|stream| caller.uses[stream] = true);
        caller.stretches.append(&mut work.stretches);
    }
}

/// The length of the union.
fn covered(stretches: &mut [(u64, u64)]) -> u64 {
    stretches.sort_unstable();
    let (mut length, mut reached) = (0, 0);
    for &(start, end) in &*stretches {
        length += end.saturating_sub(start.max(reached));
        reached = reached.max(end);
    }
    length
}
