//! What a random program consists of, and how one is drawn.

use fastrand::Rng;

use crate::host::US;

pub const STREAMS: usize = 3;
const ROOTS: usize = 5;
const MOST_DEPTH: u32 = 2;

pub enum Step {
    /// A kernel, which first waits for what the stream `after` holds.
    Spin {
        stream: usize,
        nanos: u64,
        after: Option<usize>,
    },
    /// Host work.
    Pause(u64),
    Sync(usize),
    Call(Call),
    /// Steps that another thread takes while this one is blocked.
    Help(Vec<Step>),
    /// Steps that a thread with its own business takes under this call's `Parent`.
    Lend(Vec<Step>),
    /// A kernel from a thread that has its own stream and its own business.
    Bystander(u64),
}

/// A timed call with a row of its own.
pub struct Call {
    pub label: usize,
    /// What `stream =` names.
    pub named: Option<usize>,
    pub steps: Vec<Step>,
}

pub enum Action {
    /// Calls the root with this index, with each stream moved on by `shift`.
    Call {
        root: usize,
        shift: usize,
    },
    /// A step outside all timed calls.
    Outside(Step),
    Report,
}

pub struct Program {
    pub roots: Vec<Call>,
    pub actions: Vec<Action>,
}

impl Program {
    pub fn random(seed: u64, actions: usize) -> Self {
        let mut draw = Draw { random: Rng::with_seed(seed), labels: 0 };
        let roots = (0..ROOTS).map(|_| draw.call(0, true)).collect();
        Self { roots, actions: (0..actions).map(|_| draw.action()).collect() }
    }
}

struct Draw {
    random: Rng,
    labels: usize,
}

impl Draw {
    fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    /// Mostly the first, so that some functions settle on one stream.
    fn stream(&mut self) -> usize {
        if self.one_in(4) { self.random.usize(1..STREAMS) } else { 0 }
    }

    fn nanos(&mut self) -> u64 {
        self.random.u64(5 * US..300 * US)
    }

    fn spin(&mut self, stream: usize) -> Step {
        let after = self.one_in(6).then(|| (stream + self.random.usize(1..STREAMS)) % STREAMS);
        Step::Spin { stream, nanos: self.nanos(), after }
    }

    fn action(&mut self) -> Action {
        let stream = self.stream();
        Action::Outside(match self.random.u8(..16) {
            // A backlog.
            0 | 1 => Step::Spin { stream, nanos: 8 * self.nanos(), after: None },
            2 => Step::Pause(4 * self.nanos()),
            3 | 4 => Step::Sync(stream),
            5 => return Action::Report,
            _ => {
                let shift = usize::from(self.one_in(8));
                return Action::Call { root: self.random.usize(..ROOTS), shift };
            }
        })
    }

    /// Each call launches at least once, and on the stream that it names.
    fn call(&mut self, depth: u32, has_helpers: bool) -> Call {
        let (stream, mut steps) = (self.stream(), self.steps(0..3, depth, has_helpers));
        steps.insert(self.random.usize(..=steps.len()), self.spin(stream));
        self.labels += 1;
        Call { label: self.labels, named: self.one_in(4).then_some(stream), steps }
    }

    fn steps(&mut self, count: std::ops::Range<u8>, depth: u32, has_helpers: bool) -> Vec<Step> {
        (0..self.random.u8(count)).map(|_| self.step(depth, has_helpers)).collect()
    }

    fn step(&mut self, depth: u32, has_helpers: bool) -> Step {
        let stream = self.stream();
        match self.random.u8(..12) {
            0..3 if depth < MOST_DEPTH => Step::Call(self.call(depth + 1, has_helpers)),
            3 | 4 if has_helpers => Step::Help(self.steps(1..3, depth, false)),
            5 if has_helpers => Step::Lend(self.steps(1..3, depth, false)),
            6 | 7 => Step::Pause(self.nanos()),
            8 => Step::Sync(stream),
            // A thread that the caller is blocked on is a helper.
            9 if has_helpers => Step::Bystander(8 * self.nanos()),
            _ => self.spin(stream),
        }
    }
}
