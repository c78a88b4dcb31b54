//! Where the functions ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Notes, text};
use crate::report::{Function, StreamUse};

const MOST_GROUPS: usize = 8;
const MOST_STREAMS: usize = 4;

impl Notes<'_> {
    /// Functions are grouped by their streams, and the largest group goes unnamed.
    pub(super) fn streams(&self) -> Option<String> {
        let mut groups: BTreeMap<&[StreamUse], Vec<&Function>> = BTreeMap::new();
        for function in self.those(|function| !function.streams.is_empty()) {
            groups.entry(&function.streams).or_default().push(function);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, functions)| Reverse(functions.len()));
        let ((usual, most), others) = groups.split_first()?;
        if others.is_empty() {
            return Some(format!("ran on: {}", places(usual)));
        }
        let mut parts: Vec<String> = (others.iter().take(MOST_GROUPS))
            .map(|(streams, functions)| {
                format!("{} for {}", places(streams), self.titles(functions))
            })
            .collect();
        let is_complete = others.len() <= MOST_GROUPS;
        if is_complete && most.len() > super::MOST_NAMED {
            parts.push(format!("{} for the rest", places(usual)));
        } else {
            parts.insert(0, format!("{} for {}", places(usual), self.titles(most)));
        }
        if !is_complete {
            parts.push("a .csv or .html output lists the rest".to_owned());
        }
        Some(format!("ran on: {}", parts.join("; ")))
    }
}

/// Such as `stream 14 and stream 15 of GPU 0`.
fn places(streams: &[StreamUse]) -> String {
    let devices = streams.chunk_by(|a, b| a.device == b.device).map(|streams| {
        let names = streams.iter().map(|stream| text::plain(&stream.name));
        format!("{} of GPU {}", text::list(names, MOST_STREAMS), streams[0].device)
    });
    let or_more = if streams.len() >= StreamUse::MOST_LISTED { " at least" } else { "" };
    text::list(devices, MOST_STREAMS) + or_more
}
