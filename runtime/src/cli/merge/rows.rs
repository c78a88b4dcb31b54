//! Adds up the functions and call trees of reports, in a time that depends only on what is added.

use std::collections::{BTreeMap, HashMap};

use crate::Report;
use crate::report::{Function, Nanos, Node, SketchBuilder};

type Key = (String, Option<String>);

#[derive(Default)]
pub(super) struct Rows {
    functions: BTreeMap<Key, Figures>,
    nodes: Vec<NodeSum>,
    /// By parent and function.
    places: HashMap<(Option<usize>, Key), usize>,
}

#[derive(Default)]
struct NodeSum {
    parent: Option<usize>,
    key: Key,
    warmup_in_parent: Nanos,
    own: Figures,
    /// From reports where it was its function's only node, as most are. These are added up once,
    /// and handed to both at the end.
    shared: Figures,
}

impl Rows {
    pub(super) fn add(&mut self, report: &Report) {
        let mut functions = Function::by_key(&report.functions);
        let mut places = Vec::with_capacity(report.tree.len());
        for Node { parent, function, warmup_in_parent_ns } in &report.tree {
            let place = self.place(parent.map(|parent| places[parent]), function);
            places.push(place);
            let sum = &mut self.nodes[place];
            sum.warmup_in_parent += *warmup_in_parent_ns;
            if functions.get(&function.key()) == Some(&function) {
                functions.remove(&function.key());
                sum.shared.add(function);
            } else {
                sum.own.add(function);
            }
        }
        for function in functions.into_values() {
            self.functions.entry(key(function)).or_default().add(function);
        }
    }

    fn place(&mut self, parent: Option<usize>, function: &Function) -> usize {
        *self.places.entry((parent, key(function))).or_insert_with(|| {
            self.nodes.push(NodeSum { parent, key: key(function), ..NodeSum::default() });
            self.nodes.len() - 1
        })
    }

    /// The functions by name, and the tree.
    pub(super) fn finish(mut self) -> (Vec<Function>, Vec<Node>) {
        let mut tree = Vec::with_capacity(self.nodes.len());
        for NodeSum { parent, key, warmup_in_parent, mut own, shared } in self.nodes {
            let shared = shared.finish(key.clone());
            if shared.calls > 0 {
                self.functions.entry(key.clone()).or_default().add(&shared);
                own.add(&shared);
            }
            tree.push(Node {
                parent,
                function: own.finish(key),
                warmup_in_parent_ns: warmup_in_parent,
            });
        }
        (self.functions.into_iter().map(|(key, figures)| figures.finish(key)).collect(), tree)
    }
}

fn key(function: &Function) -> Key {
    (function.name.clone(), function.label.clone())
}

#[derive(Default)]
struct Figures {
    totals: Function,
    sketches: [SketchBuilder; Function::SKETCHES],
}

impl Figures {
    fn add(&mut self, function: &Function) {
        self.totals.add_totals(function);
        for (sum, sketch) in self.sketches.iter_mut().zip(function.sketches()) {
            if let Some(sketch) = sketch {
                sum.add_all(sketch);
            }
        }
    }

    fn finish(mut self, (name, label): Key) -> Function {
        self.totals.update_sketches(|place, sketch| *sketch = self.sketches[place].build());
        Function { name, label, ..self.totals }
    }
}
