//! The scenarios. Each is a program and a check of what it left behind.

mod accuracy;
mod driver;
mod measuring;
mod streams;

use crate::runner::Suite;

pub fn all() -> Suite {
    let mut suite = Suite::default();
    for add in [driver::add, accuracy::add, measuring::add, streams::add] {
        add(&mut suite);
    }
    suite
}
