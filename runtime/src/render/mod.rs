//! The outputs: plain functions of a [`Report`](crate::Report).

mod csv;
mod figures;
mod file;
mod folded;
mod form;
mod headline;
mod markdown;
#[cfg(feature = "metrics")]
mod metrics;
mod names;
mod notes;
mod summary;
mod table;
mod text;
mod tree;
mod units;

pub(crate) use form::{Form, save};
#[cfg(feature = "metrics")]
pub(crate) use metrics::Publisher;
pub(crate) use summary::summary;
