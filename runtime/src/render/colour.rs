//! Whether the summary should be in colour.

use std::env;
use std::io::IsTerminal;

pub(crate) fn wants_colour(output: &impl IsTerminal) -> bool {
    let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
    !refused && output.is_terminal()
}
