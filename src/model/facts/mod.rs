//! What is known of the world around a workload. Any look-up may come back unknown.

mod autoscalers;
mod host_path;
mod inventory;
pub mod storage;
mod table;

pub use autoscalers::{Autoscaler, AutoscalerObject, Autoscalers};
pub use host_path::HostUse;
pub use inventory::{Fact, Inventory, Object};
pub use table::Table;

#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub claims: Table<storage::Claim>,
    pub volumes: Table<storage::Volume>,
    pub classes: Table<storage::Class>,
    pub drivers: Table<storage::Driver>,
    pub autoscalers: Autoscalers,
    /// The fencer would release any node that lost power now.
    pub every_node_is_fenced: bool,
}

/// One of a workload's Pods, on a node that is not Ready.
#[derive(Debug, Clone, PartialEq)]
pub struct DeadPod {
    pub name: String,
    pub node: String,
}
