//! Measuring, cutting and wrapping text that users wrote.

use textwrap::{Options, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The width that all terminal output keeps within.
pub(crate) const COLUMNS: usize = 100;

/// `text` with escapes in place of whatever would move the cursor or reorder the line.
pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    plain
}

/// How many terminal columns `text` takes.
pub(crate) fn width(text: &str) -> usize {
    text.width()
}

/// `text` within `columns`. The middle gives way, since names differ most at their ends.
pub(crate) fn clip(text: &str, columns: usize) -> String {
    fn take(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fitting = chars.map_while(|c| {
            // A mark of no width can widen the character before it.
            room = room.checked_sub(c.width().unwrap_or(0).max(1))?;
            Some(c.len_utf8())
        });
        fitting.sum()
    }
    if width(text) <= columns {
        return text.to_owned();
    }
    let head = take(text.chars(), columns / 2);
    let tail = take(text[head..].chars().rev(), columns.saturating_sub(1) / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// `text` as lines of at most `columns`, the later ones indented.
pub(crate) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let options =
        Options::new(columns).subsequent_indent("  ").word_splitter(WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(text, options).into_iter();
    // Wrapping measures by character, which reads some emoji as narrower than they are.
    lines.map(|line| clip(&line, columns)).collect()
}

/// The first `most` items and how many more there are, such as `a, b and 12 more`.
pub(crate) fn list(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(most).collect();
    match (items.next(), items.count()) {
        (None, _) => {}
        (Some(last), 0) => shown.push(last),
        (Some(_), more) => shown.push(format!("{} more", super::units::count(more as u64 + 1))),
    }
    match shown.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}
