//! The fencer's calls, and those of the commands that ask about it.

pub mod node;
pub mod permissions;
mod store;
pub mod watchdog_lease;
pub mod workloads;

pub use store::{FencerStore, covers_every_node};
