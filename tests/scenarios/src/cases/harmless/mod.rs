//! Correct programs that timing could crash, hang, slow down or change.

mod captures;
mod forks;
mod memory;
mod overlap;
mod waits;

use gpu_timed::gpu_timed;

use crate::host::Lane;
use crate::runner::{Run, Suite};

pub fn add(suite: &mut Suite) {
    for add in [memory::add, captures::add, waits::add, overlap::add, forks::add] {
        add(suite);
    }
}

/// A timed call whose stream only watching can find.
#[gpu_timed(name = "around", label = label)]
fn around<T>(label: &str, body: impl FnOnce() -> T) -> T {
    body()
}

/// A timed call that names its stream.
#[gpu_timed(name = "around_on", label = label, stream = lane.stream)]
fn around_on<T>(label: &str, lane: &Lane, body: impl FnOnce() -> T) -> T {
    body()
}

/// The check of a scenario whose program does the asserting.
fn was_called(name: &'static str, calls: u64) -> impl Fn(&Run) {
    move |run| run.equal(name, run.row(name).calls, calls)
}
