//! Compares ways of timing GPU work, for the `overhead` and `candle-overhead` benchmarks.
//!
//! Each way runs in worker processes of its own, so that the peers have no CUPTI loaded. Workers
//! stay alive and take turns, round after round. A way's cost in one round is its wall time less
//! that of the untimed run in the same round.

pub mod peers;
pub mod pin;
pub mod round;
pub mod table;
pub mod workers;

pub use gpu_timed_examples::Result;
