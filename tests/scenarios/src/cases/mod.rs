//! The scenarios. Each is a program and a check of what it left behind.

mod accuracy;
mod budget;
mod bystanders;
mod callback_order;
mod captures;
mod cupti_hazards;
mod cupti_search;
mod cupti_versions;
mod devices;
mod diagnosis;
mod driver;
mod exits;
mod faults;
mod futures;
mod graphs;
mod harmless;
mod helpers;
mod layer;
mod learning;
mod limits;
mod meaning;
mod measuring;
mod misuse;
mod modelled;
mod outputs;
mod parents;
mod random;
mod recovery;
mod replays;
mod savings;
mod settings;
mod sharing;
mod signals;
mod streams;
mod timeline;
mod unavailable;
mod unchanged;
mod verdicts;

use crate::runner::Suite;

pub fn all() -> Suite {
    let mut suite = Suite::default();
    // The slowest come first, so that the others fill the gaps.
    for add in [
        limits::add,
        budget::add,
        savings::add,
        exits::add,
        outputs::add,
        driver::add,
        callback_order::add,
        misuse::add,
        harmless::add,
        unchanged::add,
        replays::add,
        cupti_hazards::add,
        cupti_search::add,
        cupti_versions::add,
        accuracy::add,
        measuring::add,
        streams::add,
        sharing::add,
        futures::add,
        layer::add,
        helpers::add,
        bystanders::add,
        parents::add,
        meaning::add,
        verdicts::add,
        diagnosis::add,
        graphs::add,
        captures::add,
        learning::add,
        recovery::add,
        faults::add,
        signals::add,
        unavailable::add,
        devices::add,
        settings::add,
        timeline::add,
        random::add,
        modelled::add,
    ] {
        add(&mut suite);
    }
    suite
}
