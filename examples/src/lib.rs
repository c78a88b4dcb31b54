//! What the examples and the benchmark share.
