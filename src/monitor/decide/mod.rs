//! Decides what the monitor shows, records and posts. These files do no I/O and read no clock.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

mod assessment;
pub mod blackout;
pub mod delivery;
pub mod drills;
pub mod fence_history;
pub mod forecast_result;
pub mod history;
pub mod lasting_problems;
pub mod message;
pub mod outage_events;
pub mod outbox;
pub mod posted_problems;
pub mod reboots;
pub mod record;
pub mod site_history;
pub mod site_reading;
#[cfg(test)]
mod site_tests;
#[cfg(test)]
mod tests;

pub use assessment::{Assessment, AssessmentSources};
