//! What the macros expand to. Not public API.

mod site;

pub use crate::call::{AsyncCall, Call, Guard, StreamChoice, Timed, enabled};
pub use inventory;
pub use site::Site;
