//! The fencer's calls, and those of the commands that ask about it.

pub mod holdings;
pub mod machine;
pub mod rights;
mod store;
pub mod watchdog;

pub use store::{Store, covers_every_node};
