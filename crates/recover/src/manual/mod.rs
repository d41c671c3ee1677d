//! Decides each step of `outlive release`, which a person runs.

mod awaited;
pub mod follow;
pub mod release;
#[cfg(test)]
mod tests;
pub mod undo;
