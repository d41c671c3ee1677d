//! Reads the annotation with which an owner chooses what a node's loss may do to a workload.

use crate::cluster::{Cluster, Pod};
use crate::facts::Facts;
use crate::object::meta::Meta;
use crate::workload::Workload;

/// This annotation goes on a workload, its template, a Pod or a Namespace. The nearest one wins.
pub const ON_NODE_LOSS_ANNOTATION: &str = "outlive.dev/on-node-loss";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnNodeLoss {
    /// Nothing on its node matters to the workload, and a second copy does no harm.
    Move,
    /// The workload may be down or lost with its node.
    Accept,
}

impl OnNodeLoss {
    /// Returns the choice in this object's own annotation. Any other value counts as none.
    pub fn of(meta: &Meta) -> Option<OnNodeLoss> {
        match meta.annotations.get(ON_NODE_LOSS_ANNOTATION)? {
            "move" => Some(OnNodeLoss::Move),
            "accept" => Some(OnNodeLoss::Accept),
            _ => None,
        }
    }

    /// Returns the choice on the workload's template, or else on the workload.
    pub fn of_workload(workload: &Workload) -> Option<OnNodeLoss> {
        OnNodeLoss::of(&workload.template.metadata).or_else(|| OnNodeLoss::of(&workload.meta))
    }
}

impl Facts {
    /// `workload` is a template, or a Pod that is being created.
    pub fn on_node_loss(&self, workload: &Workload) -> Option<OnNodeLoss> {
        OnNodeLoss::of_workload(workload).or_else(|| self.namespace_choice(&workload.meta.namespace))
    }

    fn namespace_choice(&self, namespace: &str) -> Option<OnNodeLoss> {
        self.namespace_choices.get("", namespace).copied()
    }
}

impl Cluster {
    pub fn on_node_loss(&self, pod: &Pod) -> Option<OnNodeLoss> {
        OnNodeLoss::of(&pod.workload.meta)
            .or_else(|| self.parent(pod).or_else(|| self.controller(pod))?.on_node_loss)
            .or_else(|| self.facts().namespace_choice(pod.namespace()))
    }
}
