//! The long-running programs.

pub mod rewriter;
pub mod webhook;
