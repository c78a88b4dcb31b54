//! A report as it is serialised. Most functions have one caller, and their figures are saved once.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Function, Load, Nanos, Node, Note, Outside, Process, Report, Timeline};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Report", expecting = "a report")]
struct Saved<'a> {
    format: u32,
    processes: Cow<'a, [Process]>,
    functions: Cow<'a, [Function]>,
    tree: Vec<SavedNode<'a>>,
    never_called: Cow<'a, [String]>,
    notes: Cow<'a, [Note]>,
    timeline: Option<Cow<'a, Timeline>>,
    #[serde(default)]
    loads: Cow<'a, [Load]>,
    #[serde(default)]
    outside: Option<Cow<'a, Outside>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Node", expecting = "a node of the call tree")]
struct SavedNode<'a> {
    parent: Option<usize>,
    name: Cow<'a, str>,
    label: Option<Cow<'a, str>>,
    warmup_in_parent_ns: Nanos,
    /// None if they are those of the function as a whole.
    figures: Option<Box<Cow<'a, Function>>>,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let functions = Function::by_key(&self.functions);
        let tree = self.tree.iter().map(|node| {
            let (name, label) = node.function.key();
            let is_whole = functions.get(&(name, label)) == Some(&&node.function);
            SavedNode {
                parent: node.parent,
                name: name.into(),
                label: label.map(Cow::from),
                warmup_in_parent_ns: node.warmup_in_parent_ns,
                figures: (!is_whole).then(|| Box::new(Cow::Borrowed(&node.function))),
            }
        });
        let saved = Saved {
            format: self.format,
            processes: Cow::from(&self.processes),
            functions: Cow::from(&self.functions),
            tree: tree.collect(),
            never_called: Cow::from(&self.never_called),
            notes: Cow::from(&self.notes),
            timeline: self.timeline.as_ref().map(Cow::Borrowed),
            loads: Cow::from(&self.loads),
            outside: self.outside.as_ref().map(Cow::Borrowed),
        };
        saved.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Report {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Saved::deserialize(deserializer)?;
        let functions = Function::by_key(&saved.functions);
        let tree = saved.tree.into_iter().map(|node| {
            let whole = functions.get(&(&*node.name, node.label.as_deref()));
            let figures = node.figures.map(|figures| figures.into_owned());
            let Some(function) = figures.or_else(|| whole.copied().cloned()) else {
                let name = node.name;
                return Err(de::Error::custom(format!(
                    "the tree has {name}, but `functions` does not"
                )));
            };
            Ok(Node {
                parent: node.parent,
                function,
                warmup_in_parent_ns: node.warmup_in_parent_ns,
            })
        });
        Ok(Self {
            format: saved.format,
            tree: tree.collect::<Result<_, _>>()?,
            processes: saved.processes.into_owned(),
            functions: saved.functions.into_owned(),
            never_called: saved.never_called.into_owned(),
            notes: saved.notes.into_owned(),
            timeline: saved.timeline.map(Cow::into_owned),
            loads: saved.loads.into_owned(),
            outside: saved.outside.map(Cow::into_owned),
        })
    }
}
