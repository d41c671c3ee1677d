//! The long-running programs, and the runtime that they share.

pub mod fence;
pub mod monitor;
pub mod rewriter;
pub mod runtime;
pub mod webhook;
