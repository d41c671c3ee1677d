//! Forecasts what the loss of a node costs, and when each workload is back.
//!
//! One call of [`what_if()`] passes through the folders in this order:
//!
//! 1. `index` builds look-up tables over a snapshot of the cluster, and `dependencies` finds what each Pod needs.
//! 2. `outage` decides when each dead node is tainted or released, when each Pod is evicted, and when its controller
//!    creates a replacement.
//! 3. `scheduler` finds a node for each replacement, in the order in which the replacements are created.
//! 4. `outage/waiting` delays each Pod until what it needs is back, and finds the cycles.
//! 5. `forecast` groups the Pods by workload and by node. It also lists every cause and remedy.
//!
//! [`drain()`] takes the same steps for a planned reboot, and [`ongoing`] for an outage that has already begun.
//! `model/failover` decides what a single toleration, volume or controller does.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

pub mod baseline;
mod dependencies;
mod drain;
pub mod drill;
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
pub use drain::{
    DrainObstacle, DrainObstacleKind, DrainOptions, blocked_reboots, down_during_a_reboot, drain,
    reboot_obstacles, why_unsettled,
};
pub use forecast::address::{AddressFailover, AddressLoss};
pub use forecast::assumptions::assumptions;
pub use forecast::cause::{Cause, CauseKind};
pub use forecast::downtime::Downtime;
pub use forecast::pod::{Outcome, PodForecast};
pub use forecast::remedy::{Remedy, RemedyKind, RemedyPriority};
pub use forecast::{Forecast, NodeImpact, WorkloadForecast};
pub use index::ClusterIndex;
pub use index::workload_name::WorkloadName;
pub use outage::Timers;
pub use outage::releases::{EnforcingFencer, ReleaseSchedule};
pub use ranking::rank_nodes;
pub use what_if::{another_node, has_another_node, what_if};
