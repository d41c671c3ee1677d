//! What one replica of the fencer has observed: heartbeats, power readings and workloads.

pub mod entity_history;
pub mod heartbeats;
pub mod last_replicas;
pub mod no_draw;
pub mod node;
pub mod node_view;
pub mod pod_work;
pub mod power_reading;
pub mod site;
pub mod storage_quorum;
pub mod survival;
pub mod workloads;
