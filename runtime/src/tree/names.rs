//! Turns the compiler's type names into the names that people use.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Site;

/// The type that the macros put in each function, and that `Site::path` names.
const SITE: &str = "::__GpuTimedSite";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    /// The `name` argument.
    Given(&'static str),
    /// A `type_name` that has yet to be tidied.
    Raw(&'static str),
    /// `module::name:line`, for a span of `tracing`.
    #[cfg_attr(not(feature = "tracing"), allow(dead_code, reason = "only the layer makes one"))]
    Span(&'static str),
}

impl Name {
    /// The name that it would have if no other function were like it. A span keeps its line.
    pub(crate) fn tidy(self) -> String {
        match self {
            Self::Given(name) | Self::Span(name) => name.to_owned(),
            Self::Raw(raw) => name(raw, Detail::Short),
        }
    }
}

/// What a report calls each function.
pub(crate) struct Names {
    pub(crate) shown: HashMap<Name, String>,
    /// Sorted.
    pub(crate) never_called: Vec<String>,
}

impl Names {
    pub(crate) fn new(called: &[Name]) -> Self {
        let uncalled: Vec<_> = Site::never_called().collect();
        let (mut shown, mut raw, mut spans) = (HashMap::new(), BTreeSet::new(), BTreeSet::new());
        for &name in called.iter().chain(&uncalled) {
            match name {
                Name::Given(given) => _ = shown.insert(name, given.to_owned()),
                Name::Raw(type_name) => _ = raw.insert(type_name),
                Name::Span(span) => _ = spans.insert(span),
            }
        }
        let raw: Vec<_> = raw.into_iter().collect();
        shown.extend(raw.iter().copied().map(Name::Raw).zip(display_names(&raw)));
        let span_names = span_names(&spans, shown.values());
        shown.extend(spans.into_iter().map(Name::Span).zip(span_names));

        let [called, uncalled] = [called, &uncalled]
            .map(|names| names.iter().map(|name| &shown[name]).collect::<BTreeSet<_>>());
        let never_called = uncalled.difference(&called).map(|&name| name.clone()).collect();
        Self { shown, never_called }
    }
}

/// Edits move lines, so a span shows its own only if another span or a function has its name.
fn span_names<'a>(
    spans: &BTreeSet<&'a str>,
    functions: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    let without_line = |span: &'a str| span.rsplit_once(':').map_or(span, |(path, _)| path);
    let mut owners: HashMap<&str, usize> = HashMap::new();
    for name in spans.iter().copied().map(without_line).chain(functions.map(String::as_str)) {
        *owners.entry(name).or_default() += 1;
    }
    let shown = |span| if owners[without_line(span)] > 1 { span } else { without_line(span) };
    spans.iter().map(|&span| shown(span).to_owned()).collect()
}

/// How much of the compiler's name is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    /// `app::Mlp<Vec<f32>>::forward`
    Short,
    /// `<app::Mlp<Vec<f32>> as Module>::forward`
    Trait,
    /// `<app::Mlp<alloc::vec::Vec<f32>> as candle::Module>::forward`
    Full,
}

/// The shortest name for each raw one that no other function in `raw` shares.
fn display_names(raw: &[&str]) -> Vec<String> {
    let at = |detail| -> Vec<String> { raw.iter().map(|raw| name(raw, detail)).collect() };
    let functions = at(Detail::Full);
    let mut names = at(Detail::Short);
    for longer in [at(Detail::Trait), functions.clone()] {
        let mut owners: HashMap<String, HashSet<&str>> = HashMap::new();
        for (name, function) in names.iter().zip(&functions) {
            owners.entry(name.clone()).or_default().insert(function);
        }
        for (name, longer) in names.iter_mut().zip(longer) {
            if owners[name].len() > 1 {
                *name = longer;
            }
        }
    }
    names
}

fn name(raw: &str, detail: Detail) -> String {
    let function = raw.split(SITE).next().unwrap_or(raw);
    let segments = split_outside_brackets(function, "::");
    let mut kept: Vec<String> = Vec::new();
    for segment in segments {
        if segment.starts_with("{{") || segment == "_" {
            continue;
        }
        let Some(inside) = bracketed(segment) else {
            kept.push(with_arguments(segment, detail));
            continue;
        };
        // An `impl` outside its type's module reads `module::<impl Trait for Type>`.
        let (own_type, implemented) = if let Some(header) = inside.strip_prefix("impl ") {
            match split_outside_brackets(header, " for ")[..] {
                [implemented, own_type] => (own_type, Some(implemented)),
                _ => (header, None),
            }
        } else {
            match split_outside_brackets(inside, " as ")[..] {
                [own_type, implemented] => (own_type, Some(implemented)),
                _ => (inside, None),
            }
        };
        let own_type = types(own_type, detail);
        kept = vec![match (implemented, detail) {
            (None, _) | (_, Detail::Short) => own_type,
            (Some(implemented), Detail::Trait) => {
                let last = split_outside_brackets(implemented, "::").pop();
                format!("<{own_type} as {}>", types(last.unwrap_or(implemented), detail))
            }
            (Some(implemented), Detail::Full) => {
                format!("<{own_type} as {}>", types(implemented, detail))
            }
        }];
    }
    kept.join("::")
}

fn bracketed(text: &str) -> Option<&str> {
    text.strip_prefix('<')?.strip_suffix('>')
}

/// A segment such as `Mlp<'_, f32>`.
fn with_arguments(segment: &str, detail: Detail) -> String {
    match segment.find('<') {
        Some(start) => segment[..start].to_owned() + &types(&segment[start..], detail),
        None => segment.to_owned(),
    }
}

/// Drops lifetimes and, unless `detail` is full, the modules of the standard library.
fn types(text: &str, detail: Detail) -> String {
    let is_path = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | ':');
    let mut shortened = String::new();
    for piece in text.split_inclusive(|letter| !is_path(letter)) {
        let is_std = ["std::", "core::", "alloc::"].iter().any(|root| piece.starts_with(root));
        match piece.rsplit_once("::") {
            Some((_, last)) if is_std && detail < Detail::Full && last.starts_with(is_path) => {
                shortened += last;
            }
            _ => shortened += piece,
        }
    }
    // The compiler prints every lifetime as `'_`. The closing quote tells the `char` `'_'` from it.
    [("<'_>", ""), ("'_, ", ""), ("<'_>", ""), ("&'_ ", "&"), (" + '_", "")]
        .iter()
        .fold(shortened, |text, (lifetime, rest)| text.replace(lifetime, rest))
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let bytes = text.as_bytes();
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, &byte) in bytes.iter().enumerate() {
        let before = bytes[..at].last();
        let is_char_constant = before == Some(&b'\'') && bytes.get(at + 1) == Some(&b'\'');
        match byte {
            _ if is_char_constant => {}
            b'>' if before == Some(&b'-') => {}
            b'<' | b'(' | b'[' => depth += 1,
            b'>' | b')' | b']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && bytes[at..].starts_with(separator.as_bytes()) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::display_names;

    #[test]
    fn names_read_as_people_write_them() {
        for (raw, expected) in [
            ("app::run::{{closure}}::{{closure}}", "app::run"),
            ("app::Mlp<_>::run::{{closure}}::__GpuTimedSite", "app::Mlp<_>::run"),
            ("<app::Mlp<f32> as nn::Module>::forward", "app::Mlp<f32>::forward"),
            ("app::ops::<impl nn::Module for app::Mlp>::forward", "app::Mlp::forward"),
            ("app::ops::<impl app::Mlp<f32>>::run<u8>", "app::Mlp<f32>::run<u8>"),
            ("app::main::{{closure}}::_::inner", "app::main::inner"),
            (
                "app::f<alloc::vec::Vec<core::option::Option<my_std::T>>>",
                "app::f<Vec<Option<my_std::T>>>",
            ),
            (
                "app::View<'_, '_>::get<&'_ str, app::Row<'_, u8>>",
                "app::View::get<&str, app::Row<u8>>",
            ),
            ("<fn(u8) -> u8 as app::Op>::run", "fn(u8) -> u8::run"),
            ("<dyn app::Layer>::run", "dyn app::Layer::run"),
            ("app::f<'>', '_'>::{{closure}}", "app::f<'>', '_'>"),
            ("app::größe<app::main::{{closure}}>", "app::größe<app::main::{{closure}}>"),
        ] {
            assert_eq!(display_names(&[raw]), [expected]);
        }
    }

    #[test]
    fn different_functions_keep_different_names() {
        let (raw, expected): (Vec<&str>, Vec<&str>) = [
            ("app::M::forward", "app::M::forward"),
            ("<app::M as nn::Module>::forward", "<app::M as Module>::forward"),
            ("<app::M as core::convert::From<u8>>::from", "<app::M as From<u8>>::from"),
            ("<app::M as core::convert::From<i8>>::from", "<app::M as From<i8>>::from"),
            ("<app::M as a::Op>::run", "<app::M as a::Op>::run"),
            ("<app::M as b::Op>::run", "<app::M as b::Op>::run"),
            ("app::f<core::fmt::Error>", "app::f<core::fmt::Error>"),
            ("app::f<std::io::Error>", "app::f<std::io::Error>"),
            ("<app::M as nn::Module>::size::{{closure}}", "app::M::size"),
            ("<app::M as nn::Module>::size::__GpuTimedSite", "app::M::size"),
        ]
        .into_iter()
        .unzip();
        assert_eq!(display_names(&raw), expected);
    }
}
