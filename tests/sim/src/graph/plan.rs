//! What an executable graph runs.

use std::collections::BTreeMap;
use std::mem::discriminant;

use super::{Body, Node};
use crate::clock::Moment;
use crate::state::{Gpu, Handle};
use crate::work::{Launch, Work};

pub struct Plan(Vec<Step>);

struct Step {
    /// The node that it was made from, which may be gone by now.
    node: Handle,
    id_in_records: u64,
    action: Action,
    /// Earlier steps that it depends on.
    after: Vec<usize>,
}

enum Action {
    Work(Work),
    Child(Plan),
    While(Plan),
}

impl Plan {
    pub fn of(gpu: &mut Gpu, graph: Handle) -> Self {
        let nodes = gpu.graphs.get(graph).nodes.clone();
        let places: BTreeMap<Handle, usize> = nodes.iter().copied().zip(0..).collect();
        let step = |node| {
            let Node { body, after, .. } = gpu.nodes.get(node).clone();
            let action = match body {
                Body::Work(work) => Action::Work(work),
                Body::Child(inner) => Action::Child(Self::of(gpu, inner)),
                Body::While(inner) => Action::While(Self::of(gpu, inner)),
                Body::Internal => unreachable!("only lowering adds these"),
            };
            let after = after.iter().map(|earlier| places[earlier]).collect();
            Step { node, id_in_records: 0, action, after }
        };
        Self(nodes.into_iter().map(step).collect())
    }

    pub fn take_ids_from_nodes(&mut self, gpu: &mut Gpu) {
        for step in &mut self.0 {
            match &mut step.action {
                Action::Work(_) => step.id_in_records = gpu.nodes.get(step.node).id,
                Action::Child(inner) | Action::While(inner) => inner.take_ids_from_nodes(gpu),
            }
        }
    }

    /// Takes the ids of the plan that it updates, and tells whether the two have one shape.
    pub fn take_ids_from(&mut self, old: &Self) -> bool {
        let inherit = |(new, old): (&mut Step, &Step)| {
            new.id_in_records = old.id_in_records;
            new.after == old.after
                && match (&mut new.action, &old.action) {
                    (Action::Work(new), Action::Work(old)) => {
                        discriminant(new) == discriminant(old)
                    }
                    (Action::Child(new), Action::Child(old))
                    | (Action::While(new), Action::While(old)) => new.take_ids_from(old),
                    _ => false,
                }
        };
        self.0.len() == old.0.len() && self.0.iter_mut().zip(&old.0).all(inherit)
    }

    /// Runs it from `start`, and tells when it ends.
    pub fn run(&self, gpu: &mut Gpu, start: Moment, launch: &mut Launch) -> Moment {
        let mut ends: Vec<Moment> = Vec::with_capacity(self.0.len());
        for step in &self.0 {
            let ready = step.after.iter().map(|&earlier| ends[earlier]).fold(start, Moment::max);
            launch.node = step.id_in_records;
            ends.push(match &step.action {
                Action::Work(work) => gpu.run(work, ready, launch),
                Action::Child(inner) => inner.run(gpu, ready, launch),
                Action::While(inner) => inner.repeat(gpu, ready, launch),
            });
        }
        ends.into_iter().fold(start, Moment::max)
    }

    /// The GPU launches a loop's body itself, so its records do not carry the launch's id.
    fn repeat(&self, gpu: &mut Gpu, mut ready: Moment, launch: &mut Launch) -> Moment {
        let correlation = std::mem::take(&mut launch.correlation);
        gpu.loop_goes_on = true;
        while std::mem::take(&mut gpu.loop_goes_on) {
            ready = self.run(gpu, ready, launch);
        }
        launch.correlation = correlation;
        ready
    }
}
