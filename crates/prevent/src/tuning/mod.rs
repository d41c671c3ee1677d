//! Decides which Pods leave a dead node sooner, and after how long. The webhook, `tune`, `fix` and `scan` all use
//! this.

mod mark;
mod origin;
mod patch;
mod running;
#[cfg(test)]
mod tests;

use outlive_model::ObjectKind;
use outlive_model::failover::{FailoverObstacles, NodeLossTaint};
use outlive_model::vendors;
use outlive_model::workload::Workload;
pub use patch::{describe, marking, patch};
pub use running::{TolerationEdit, TolerationOrigin};

/// The seconds are in the order of [`NodeLossTaint::BOTH`].
pub type SecondsPerTaint = [i64; 2];

/// This is the `tolerations` section of a policy.
#[derive(Debug, Clone, PartialEq)]
pub struct Tuning {
    pub stateless: SecondsPerTaint,
    pub stateful: SecondsPerTaint,
    pub cluster_default: i64,
    pub owner_kinds: Vec<String>,
}

impl Default for Tuning {
    fn default() -> Self {
        Tuning {
            stateless: [30, 30],
            stateful: [60, 60],
            cluster_default: 300,
            owner_kinds: ["ReplicaSet", "ReplicationController", "StatefulSet"].map(String::from).into(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TolerationChange {
    pub taint: NodeLossTaint,
    /// The change edits the toleration at this index. Without an index, it adds a toleration.
    pub index: Option<usize>,
    pub seconds: i64,
}

/// These are the reasons why a Pod keeps the cluster's default.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeftAlone {
    /// Nothing would replace the Pod, or the policy does not list its owner's kind.
    Owner,
    /// No other node could run the replacement.
    Pinned,
    /// The Pod should stay with its data or its device while the node reboots.
    UsesItsNode,
    /// In a network partition, a second writer would start sooner.
    SecondWriter,
}

impl Tuning {
    /// Returns what to change in a Pod or a template. `source` is a Pod's workload, if that is known.
    pub fn decide(
        &self,
        workload: &Workload,
        obstacles: &FailoverObstacles,
        source: Option<&Workload>,
    ) -> Result<Vec<TolerationChange>, LeftAlone> {
        let each_taint = NodeLossTaint::BOTH.into_iter().zip(self.wanted(workload, obstacles)?);
        Ok(each_taint.filter_map(|(taint, seconds)| self.change(workload, source, taint, seconds)).collect())
    }

    /// Returns the seconds that the workload should have, unless its author has chosen others.
    pub fn wanted(
        &self,
        workload: &Workload,
        obstacles: &FailoverObstacles,
    ) -> Result<SecondsPerTaint, LeftAlone> {
        if !self.covers(workload, obstacles.is_free_to_move) {
            return Err(LeftAlone::Owner);
        }
        if obstacles.certain_pin().is_some() {
            return Err(LeftAlone::Pinned);
        }
        if !obstacles.host_dependencies.is_empty() {
            return Err(LeftAlone::UsesItsNode);
        }
        if obstacles.risks_a_second_writer(workload) {
            return Err(LeftAlone::SecondWriter);
        }
        let is_stateful = is_of_a_statefulset(workload) || workload.pod_spec().claim_names().next().is_some();
        Ok(if is_stateful { self.stateful } else { self.stateless })
    }

    /// Returns whether the kind of the Pod's owner allows tuning. The choice `move` adds an operator's Pods. It adds no
    /// Job, because an eviction can use up the Job's last try.
    pub fn covers(&self, workload: &Workload, is_free_to_move: bool) -> bool {
        let Some(kind) = workload.pod_owner_kind() else { return false };
        if kind == "DaemonSet" || workload.is_mirror_pod() {
            return false;
        }
        let is_listed = self.owner_kinds.iter().any(|listed| listed == kind);
        is_listed || (is_free_to_move && kind != "Job" && !vendors::belongs_to_its_node(workload))
    }

    /// Returns whether the API server, and not the Pod's author, added the toleration that decides a taint.
    pub fn was_added(&self, pod: &Workload, taint: NodeLossTaint, source: Option<&Workload>) -> bool {
        origin::is_the_api_servers(pod, taint, self.cluster_default, source)
    }

    fn change(
        &self,
        workload: &Workload,
        source: Option<&Workload>,
        taint: NodeLossTaint,
        seconds: i64,
    ) -> Option<TolerationChange> {
        let is_the_default = seconds == self.cluster_default;
        match taint.first_match(&workload.pod_spec().tolerations) {
            // The API server adds the same toleration to the template's Pods.
            None if is_the_default && workload.kind != ObjectKind::Pod => None,
            None => Some(TolerationChange { taint, index: None, seconds }),
            Some((index, _)) if !is_the_default && self.was_added(workload, taint, source) => {
                Some(TolerationChange { taint, index: Some(index), seconds })
            }
            Some(_) => None,
        }
    }
}

fn is_of_a_statefulset(workload: &Workload) -> bool {
    workload.pod_owner_kind() == Some("StatefulSet")
}
