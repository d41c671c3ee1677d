//! The calls to the API server that the fencer makes, and that other commands make to ask about the fencer.

pub mod node;
pub mod permissions;
mod store;
pub mod watchdog_lease;
pub mod workloads;

pub use store::{FencerStore, STATE_CONFIG_MAP, covers_every_node};
