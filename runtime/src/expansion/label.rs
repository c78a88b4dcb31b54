//! The text of a `label`, without allocating for each call.

use std::cell::Cell;
use std::fmt::{self, Display, Write};

use crate::limits;

thread_local!(static BUFFER: Cell<String> = const { Cell::new(String::new()) });

/// The label is formatted before any state is borrowed, since its `Display` is the host's code.
#[inline]
pub(super) fn with_text<T>(label: Option<&dyn Display>, then: impl FnOnce(Option<&str>) -> T) -> T {
    let Some(label) = label else {
        return then(None);
    };
    let mut text = Bounded(BUFFER.try_with(Cell::take).unwrap_or_default());
    text.0.clear();
    let _ = write!(text, "{label}");
    let result = then(Some(&text.0));
    let _ = BUFFER.try_with(|buffer| buffer.set(text.0));
    result
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        let room = limits::LABEL_BYTES - self.0.len();
        if part.len() <= room {
            self.0.push_str(part);
            return Ok(());
        }
        let end = (0..=room).rfind(|&end| part.is_char_boundary(end)).unwrap_or(0);
        self.0.push_str(&part[..end]);
        Ok(())
    }
}
