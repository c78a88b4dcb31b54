//! The outputs: plain functions of a [`Report`](crate::Report).

mod bandwidth;
mod colour;
mod cpp_name;
mod csv;
pub(crate) mod figures;
mod file;
mod folded;
mod form;
pub(crate) mod headline;
mod heaviest_rows;
mod html;
mod json;
pub(crate) mod kernel_names;
pub(crate) mod markdown;
#[cfg(feature = "metrics")]
mod metrics;
pub(crate) mod names;
mod notes;
mod saver;
mod summary;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod trace;
mod tracks;
pub(crate) mod tree;
pub(crate) mod units;

pub(crate) use colour::wants_colour;
pub(crate) use form::Form;
#[cfg(feature = "cli")]
pub(crate) use form::save;
#[cfg(feature = "metrics")]
pub(crate) use metrics::Publisher;
pub(crate) use saver::Saver;
pub(crate) use summary::summary;
