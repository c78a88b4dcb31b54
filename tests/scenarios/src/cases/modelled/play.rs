//! Runs a program on real threads.

use gpu_timed::gpu_timed;

use super::program::{Action, Call, Program, STREAMS, Step};
use crate::host::pool::{Pool, Wait};
use crate::host::{Lane, Rig, US, pause, start_timing};

#[derive(Clone, Copy)]
struct Player {
    rig: &'static Rig,
    bystander: &'static Pool,
    lender: &'static Pool,
    shift: usize,
}

pub fn play(program: &'static Program) {
    let [bystander, lender] = [(); 2].map(|()| &*Box::leak(Pool::new(1).into()));
    let player = Player { rig: Rig::open(), bystander, lender, shift: 0 };
    start_timing();
    for action in &program.actions {
        // Working outside the calls is what tells these two from a helper.
        for thread in [bystander, lender] {
            thread.run(Wait::Spin, move |_| player.rig.side.spin(US));
        }
        match action {
            &Action::Call { root, shift } => Player { shift, ..player }.call(&program.roots[root]),
            Action::Outside(step) => player.step(step),
            Action::Report => drop(gpu_timed::report()),
        }
    }
    player.rig.gpu.sync();
}

impl Player {
    fn lane(self, stream: usize) -> &'static Lane {
        &self.rig.lanes[(stream + self.shift) % STREAMS]
    }

    fn step(self, step: &'static Step) {
        match step {
            &Step::Spin { stream, nanos, after } => {
                if let Some(other) = after {
                    self.lane(stream).wait_for(self.lane(other));
                }
                self.lane(stream).spin(nanos);
            }
            Step::Pause(nanos) => pause(*nanos),
            Step::Sync(stream) => self.lane(*stream).sync(),
            Step::Call(call) => self.call(call),
            Step::Help(steps) => self.rig.delegate(Wait::Futex, move || self.steps(steps)),
            Step::Lend(steps) => {
                let parent = gpu_timed::current();
                self.lender.run(Wait::Spin, move |_| {
                    let _guard = parent.enter();
                    self.steps(steps);
                });
            }
            &Step::Bystander(nanos) => {
                self.bystander.run(Wait::Spin, move |_| self.rig.side.spin(nanos));
            }
        }
    }

    fn steps(self, steps: &'static [Step]) {
        for step in steps {
            self.step(step);
        }
    }

    fn call(self, call: &'static Call) {
        match call.named {
            Some(stream) => self.named(call, self.lane(stream)),
            None => self.bare(call),
        }
    }

    #[gpu_timed(label = call.label, stream = lane.stream)]
    fn named(self, call: &'static Call, lane: &Lane) {
        self.steps(&call.steps);
    }

    #[gpu_timed(label = call.label)]
    fn bare(self, call: &'static Call) {
        self.steps(&call.steps);
    }
}
