//! Reads a demangled C++ name as a tree of template arguments.

use std::fmt;

/// Real kernels nest about fifteen deep.
const MOST_LEVELS: usize = 64;

/// A function, type or value, without its namespaces. A lambda goes by the function that it is in.
#[derive(Default)]
pub(super) struct CppName<'a> {
    pub(super) word: &'a str,
    /// Its template arguments, or the parameters of a lambda whose function has none.
    pub(super) arguments: Vec<CppName<'a>>,
    pub(super) is_lambda: bool,
}

impl<'a> CppName<'a> {
    /// `None` if it does not read as C++.
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let mut rest = name.strip_prefix("void ").unwrap_or(name);
        let parsed = path(&mut rest, 0)?;
        (rest.is_empty() && !parsed.word.is_empty()).then_some(parsed)
    }

    /// Its own word, and then those of its arguments.
    pub(super) fn words(&self) -> Vec<&'a str> {
        let (mut words, mut stack) = (Vec::new(), vec![self]);
        while let Some(next) = stack.pop() {
            words.push(next.word);
            stack.extend(next.arguments.iter().rev());
        }
        words
    }
}

impl fmt::Display for CppName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word)?;
        for (index, argument) in self.arguments.iter().enumerate() {
            write!(f, "{}{argument}", if index == 0 { "<" } else { ", " })?;
        }
        f.write_str(if self.arguments.is_empty() { "" } else { ">" })
    }
}

/// Reads up to the next comma or closing bracket. Of `a::b<T>::c`, the part that says most is `b<T>`.
fn path<'a>(rest: &mut &'a str, level: usize) -> Option<CppName<'a>> {
    let (start, mut name) = (*rest, CppName::default());
    let (mut is_settled, mut has_template, mut word_starts) = (false, false, 0);
    loop {
        let at = start.len() - rest.len();
        let (text, after) =
            rest.split_at(rest.find([':', ',', '<', '>', '(', ')']).unwrap_or(rest.len()));
        *rest = after;
        let word = unqualified(text);
        if word.starts_with("{lambda") {
            let parameters = list(rest, ['(', ')'], level)?;
            (name.is_lambda, is_settled) = (true, true);
            if !has_template {
                name.arguments = parameters;
            }
        } else if !is_settled && !word.is_empty() && word != "operator" && !is_rust_hash(word) {
            // cuBLAS has `gemvx::kernel`, where the namespace names the operation.
            let from = if word == "kernel" && !name.word.is_empty() { word_starts } else { at };
            (name.word, word_starts) = (unqualified(&start[from..at + text.len()]), at);
        }
        match rest.chars().next() {
            Some(':') => *rest = rest.strip_prefix("::")?,
            Some('<') => {
                let arguments = list(rest, ['<', '>'], level)?;
                if !std::mem::replace(&mut is_settled, true) {
                    (name.arguments, has_template) = (arguments, true);
                }
            }
            Some('(') => {
                skip_parentheses(rest)?;
                // With no word before them, they are a cast or `(anonymous namespace)`.
                is_settled |= !word.is_empty();
            }
            Some(',' | '>' | ')') | None => return Some(name),
            Some(_) => {}
        }
    }
}

fn list<'a>(
    rest: &mut &'a str,
    [open, close]: [char; 2],
    level: usize,
) -> Option<Vec<CppName<'a>>> {
    *rest = rest.strip_prefix(open).filter(|_| level < MOST_LEVELS)?;
    let mut items = Vec::new();
    loop {
        items.extend(Some(path(rest, level + 1)?).filter(|item| !item.word.is_empty()));
        if let Some(after) = rest.strip_prefix(close) {
            *rest = after;
            return Some(items);
        }
        *rest = rest.strip_prefix(',')?;
    }
}

fn skip_parentheses(rest: &mut &str) -> Option<()> {
    let mut open = 0;
    let end = rest.bytes().position(|byte| {
        open += i64::from(byte == b'(') - i64::from(byte == b')');
        open == 0
    })?;
    *rest = &rest[end + 1..];
    Some(())
}

/// `float` for `float const*`.
fn unqualified(text: &str) -> &str {
    let text = text.trim_end_matches(['*', '&', ' ']);
    text.strip_suffix(" const").unwrap_or(text).trim_end_matches('*').trim()
}

/// The last part of the symbol of a kernel that was written in Rust.
fn is_rust_hash(word: &str) -> bool {
    word.strip_prefix('h')
        .is_some_and(|digits| digits.len() == 16 && digits.bytes().all(|it| it.is_ascii_hexdigit()))
}
