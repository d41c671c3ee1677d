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

mod assumptions;
pub mod baseline;
mod cause;
mod control_plane;
mod delay;
mod dependencies;
mod drain;
mod eviction;
mod forecast;
mod hazard;
mod index;
mod labelled;
mod name;
pub mod ongoing;
mod outage;
mod pending_replacements;
mod pod_forecast;
mod ranking;
mod reach;
mod refused;
mod releases;
mod remedy;
mod scenario;
mod scheduler;
mod simulation;
mod storage_daemons;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod verdict;
mod waiting;

pub use assumptions::assumptions;
pub use cause::Cause;
pub use dependencies::PlatformRole;
pub use drain::{DrainObstacle, DrainObstacleKind, drain};
pub use forecast::{Forecast, NodeImpact, WorkloadForecast};
pub use index::ClusterIndex;
pub use name::WorkloadName;
pub use outage::Timers;
pub use pod_forecast::{Outcome, PodForecast};
pub use ranking::rank_nodes;
pub use reach::Downtime;
pub use releases::{EnforcingFencer, ReleaseSchedule};
pub use remedy::Remedy;
pub use scenario::{has_another_node, what_if};
