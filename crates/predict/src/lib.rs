//! Says what a node's loss costs, and when things are back.
//!
//! ```text
//! cluster ─ index, site (who needs whom) ─ outage (when each node is tainted) ─ eviction ─ verdict (each Pod alone)
//!         ─ simulation (where each goes) ─ waiting (what each waits for) ─ forecast
//! ```
//!
//! What a single toleration, volume or controller does is not decided here, but in `model/failover`.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

pub mod baseline;
mod dependencies;
mod drain;
mod forecast;
mod index;
pub mod ongoing;
mod outage;
mod ranking;
mod scheduler;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod what_if;

pub use dependencies::PlatformRole;
pub use drain::{DrainObstacle, DrainObstacleKind, drain};
pub use forecast::assumptions::assumptions;
pub use forecast::cause::Cause;
pub use forecast::downtime::Downtime;
pub use forecast::pod::{Outcome, PodForecast};
pub use forecast::remedy::Remedy;
pub use forecast::{Forecast, NodeImpact, WorkloadForecast};
pub use index::ClusterIndex;
pub use index::workload_name::WorkloadName;
pub use outage::Timers;
pub use outage::releases::{EnforcingFencer, ReleaseSchedule};
pub use ranking::rank_nodes;
pub use what_if::{has_another_node, what_if};
