//! Finds the workloads whose Pods are on their way. One `kubectl apply` sends the next workload before they exist.

use outlive_model::facts::{Facts, Table};
use outlive_model::failover::FailoverObstacles;
use outlive_model::object::node::StatusCondition;
use outlive_model::object::{List, fields};
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use super::Demand;

fields! {
    pub struct ProgressJson {
        pub spec: ProgressSpecJson,
        pub status: ProgressStatusJson,
    }

    pub struct ProgressSpecJson {
        pub paused: bool,
    }

    pub struct ProgressStatusJson {
        pub ready_replicas: i64,
        pub conditions: List<StatusCondition>,
    }
}

impl Demand {
    /// Returns `None` unless the workload lacks Pods, and its controller is making them. A workload with a claim does not
    /// count until its Pods are scheduled, because its volume may tie them to a node.
    pub fn arriving(workload: &Workload, json: &str) -> Option<Demand> {
        let ProgressJson { spec, status } = serde_json::from_str(json).ok()?;
        let is_stalled = status.conditions.iter().any(|each| {
            matches!((&*each.r#type, &*each.status), ("ReplicaFailure", "True") | ("Progressing", "False"))
        });
        if status.ready_replicas >= workload.replicas
            || spec.paused
            || is_stalled
            || workload.meta.is_terminating()
        {
            return None;
        }
        let obstacles = FailoverObstacles::of(workload, &Facts::default(), &Table::default());
        Demand::of(workload, json, &obstacles, OnNodeLoss::of_workload(workload))
    }
}
