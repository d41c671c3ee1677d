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

pub mod config;
pub mod decide;
pub mod event;
pub mod observe;
pub mod state;
pub mod status;
#[cfg(test)]
mod tests;

pub use decide::next_step;
