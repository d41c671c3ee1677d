//! The long-running programs, and the runtime that they share.

pub mod fence;
pub mod monitor;
pub mod rewriter;
pub mod runtime;
#[cfg(target_os = "linux")]
pub mod watchdog;
pub mod webhook;
