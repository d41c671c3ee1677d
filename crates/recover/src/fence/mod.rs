//! Decides what the fencer does next, for one node at a time. `src/fencer` reads the inputs and takes the steps.
//!
//! | Module | Job |
//! |---|---|
//! | [`config`] | the configuration: the timers, and each node's power devices |
//! | [`state`] | what the fencer's replicas store and share |
//! | [`observe`] | what one replica has seen: heartbeats, power readings and workloads |
//! | [`decide`] | [`next_step`], which turns those three into one step |
//! | [`event`] | the Events that the fencer records |
//! | [`status`] | the reports behind `outlive fence status` and the metrics |
//!
//! A time is a `Duration` on the replica's own monotonic clock. No limit that guards a machine compares the clocks
//! of two machines.

pub mod config;
pub mod decide;
pub mod event;
pub mod observe;
pub mod state;
pub mod status;
#[cfg(test)]
mod tests;

pub use decide::next_step;
