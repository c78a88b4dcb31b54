//! Each release of `metrics` has a global recorder of its own, and nothing tells which one the
//! host's exporter uses. So everything goes to all of them.

pub(super) type Labels = Vec<(&'static str, String)>;

/// Runs the statement once with each release as `$facade`.
macro_rules! in_each {
    ($facade:ident => $statement:expr) => {{
        {
            use ::metrics as $facade;
            $statement;
        }
        {
            use ::metrics_0_24 as $facade;
            $statement;
        }
    }};
}

pub(super) fn set_counter(name: &'static str, labels: &Labels, value: u64) {
    in_each!(facade => facade::counter!(name, labels).absolute(value));
}

pub(super) fn set_gauge(name: &str, labels: &Labels, value: f64) {
    in_each!(facade => facade::gauge!(name.to_owned(), labels).set(value));
}

pub(super) fn describe_counter(name: &'static str, text: &'static str) {
    in_each!(facade => facade::describe_counter!(name, text));
}

pub(super) fn describe_gauge(name: &'static str, text: &'static str) {
    in_each!(facade => facade::describe_gauge!(name, text));
}
