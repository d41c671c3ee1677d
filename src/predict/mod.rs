//! Says what a node's loss costs, and when things are back.
//!
//! ```text
//! cluster ─ index ─ outage (when each node is tainted) ─ verdict (each Pod alone) ─ simulation (where each goes) ─ forecast
//! ```
//!
//! What a single toleration, volume or controller does is not decided here, but in `model/failover`.

mod aftermath;
mod cause;
mod fate;
mod forecast;
mod index;
pub mod ongoing;
mod outage;
mod quota;
mod ranking;
mod releases;
mod remedy;
mod scheduler;
mod simulation;
#[cfg(test)]
mod tests;
mod verdict;

pub use cause::Cause;
pub use fate::{Fate, Outcome};
pub use forecast::{Cost, Forecast, Row};
pub use index::Index;
pub use outage::Timers;
pub use ranking::rank;
pub use releases::{Fencer, Releases};
pub use remedy::Remedy;
pub use simulation::what_if;
