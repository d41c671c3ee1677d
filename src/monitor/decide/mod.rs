//! Decides what the monitor shows, records and posts. It uses both the rules and the forecast.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

mod assessment;
pub mod delivery;
pub mod fence_history;
pub mod history;
pub mod message;
pub mod outbox;
pub mod record;
#[cfg(test)]
mod tests;

pub use assessment::{Assessment, AssessmentTime};
