//! `outlive fence watchdog` runs the same agent as the binary `outlive-watchdog`.

pub use crate::cli::watchdog_agent::Args;
