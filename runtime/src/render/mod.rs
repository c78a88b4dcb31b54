//! The outputs: plain functions of a [`Report`](crate::Report).
