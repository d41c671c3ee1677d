//! Decides, for one node at a time, what the fencer does next. `daemon/fence` carries it out.
//!
//! ```text
//! config ─┐
//! hearing ┼─ memory ─┐
//! state  ─┘          ├─ view ─ next_step ─ upkeep | power_on | trial | comeback | outage | arming
//!           dossier ─┘
//! ```
//!
//! A time is a `Duration` on the replica's own monotonic clock. No limit that guards a machine compares the clocks
//! of two machines.

pub mod arming;
mod comeback;
pub mod config;
pub mod coverage;
mod decide;
pub mod device;
pub mod distrust;
pub mod dossier;
mod force;
pub mod hearing;
pub mod hold;
pub mod holdings;
mod identity;
pub mod last_copies;
mod look;
pub mod memory;
mod meter;
mod no_draw;
pub mod note;
mod outage;
pub mod overview;
pub mod pod_work;
mod pods;
mod power_off;
mod power_on;
mod reset_trial;
pub mod standing;
pub mod state;
pub mod step;
mod survival;
#[cfg(test)]
mod tests;
mod trial;
mod upkeep;
mod values;
pub mod view;
pub mod watchdog_hold;

pub use decide::next_step;
