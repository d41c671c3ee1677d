//! Decides which findings `outlive.dev/on-node-loss: accept` covers, and where accepting is the advice.

use outlive_model::facts::HostResource;

use super::{Rule, RuleInput};
use crate::finding::Finding;

pub fn can_be_accepted(rule: &Rule, finding: &Finding) -> bool {
    rule.is_about_downtime && !finding.goes_beyond_downtime
}

impl RuleInput<'_> {
    /// Returns the advice for a workload that selects nodes by a label. A manifest does not show how many nodes have that
    /// label, so the workload may be pinned already.
    pub(super) fn remedy_under_a_selector(&self) -> Option<&'static str> {
        let pod = self.workload.pod_spec();
        let is_about_the_platform = |key| matches!(key, "kubernetes.io/os" | "kubernetes.io/arch");
        let selects_nodes = pod.affinity.node_affinity.required.is_some()
            || pod.node_selector.iter().any(|(key, _)| !is_about_the_platform(key));
        selects_nodes.then_some("If it selects only that node, set outlive.dev/on-node-loss: accept")
    }

    /// Returns the advice for a workload that is pinned because it needs its node. It replaces any advice to unpin it.
    pub(super) fn remedy_for_staying(&self) -> Option<&'static str> {
        if !self.is_pinned() {
            return None;
        }
        Some(match self.obstacles.reason_to_stay()?.resource {
            HostResource::Device => "It needs a device there: set outlive.dev/on-node-loss: accept",
            HostResource::Data => "Use networked storage, or set outlive.dev/on-node-loss: accept",
        })
    }
}
