//! The shortest names that still tell functions apart.

use std::collections::{HashMap, HashSet};

use super::text;
use crate::Report;
use crate::report::Function;

/// Names that still clash with this many modules are shown in full.
const MOST_MODULES: usize = 6;

/// The short name of each function, safe to print.
pub(crate) struct Names<'a>(HashMap<&'a str, String>);

impl<'a> Names<'a> {
    /// For every function that `report` mentions.
    pub(crate) fn of(report: &'a Report) -> Self {
        let nodes = report.tree.iter().map(|node| &node.function);
        let called = report.functions.iter().chain(nodes).map(|function| &function.name);
        Self::new(called.chain(&report.never_called).map(String::as_str))
    }

    pub(crate) fn new(names: impl IntoIterator<Item = &'a str>) -> Self {
        let all: HashSet<&str> = names.into_iter().collect();
        let mut clashing: Vec<&str> = all.iter().copied().collect();
        let mut short = HashMap::new();
        for modules in 0..=MOST_MODULES {
            let mut claims: HashMap<String, Vec<&str>> = HashMap::new();
            for name in clashing.drain(..) {
                claims.entry(shorten(name, modules)).or_default().push(name);
            }
            for (candidate, names) in claims {
                match names[..] {
                    [name] if name == candidate || !all.contains(&*candidate) => {
                        short.insert(name, text::plain(&candidate));
                    }
                    _ => clashing.extend(names),
                }
            }
        }
        Self(short)
    }

    pub(crate) fn short(&self, name: &str) -> String {
        self.0.get(name).cloned().unwrap_or_else(|| text::plain(name))
    }

    /// The short name with the label, such as `Model::forward [decode]`.
    pub(crate) fn title(&self, function: &Function) -> String {
        labelled(self.short(&function.name), function)
    }
}

/// The full name with the label, safe to print.
pub(crate) fn full_title(function: &Function) -> String {
    labelled(text::plain(&function.name), function)
}

fn labelled(name: String, function: &Function) -> String {
    match &function.label {
        Some(label) => format!("{name} [{}]", text::plain(label)),
        None => name,
    }
}

/// Cuts each path in `name` down to its type or function and so many `modules` before that.
fn shorten(name: &str, modules: usize) -> String {
    let bare = without_trait(name).filter(|_| modules == 0);
    let in_path = |c: char| c.is_alphanumeric() || matches!(c, '_' | ':' | '#' | '{' | '}');
    let pieces = bare.as_deref().unwrap_or(name).split_inclusive(|c| !in_path(c));
    let shortened = pieces.map(|piece| {
        let segments: Vec<&str> = piece.split("::").collect();
        let is_module =
            |segment: &&&str| segment.starts_with(|c: char| c.is_lowercase() || c == '_');
        let leading = segments.iter().take_while(is_module).count();
        // In `f::<T>` and `f::{{closure}}`, the last lower-case segment is the function.
        let has_type =
            segments.get(leading).is_some_and(|next| next.starts_with(char::is_alphabetic));
        segments[leading.saturating_sub(modules + usize::from(!has_type))..].join("::")
    });
    shortened.collect()
}

/// `Type::method` for `<Type as Trait>::method`.
fn without_trait(name: &str) -> Option<String> {
    let (own_type, rest) = name.strip_prefix('<')?.split_once(" as ")?;
    let (the_trait, method) = rest.split_once(">::")?;
    let is_whole = |part: &str| part.matches('<').count() == part.matches('>').count();
    (is_whole(own_type) && is_whole(the_trait)).then(|| format!("{own_type}::{method}"))
}
