//! Decides which findings `outlive.dev/on-node-loss: accept` covers, and where accepting is the advice.

use outlive_model::facts::HostResource;

use super::{
    Rule, RuleInput, bare_pod, cronjob_forbid, host_device, host_path, job_not_retried, never_evicted,
    one_off_pod, pinned_to_node, recreate_rollout, rwo_recreate, rwo_rolling, single_copy_volume,
    single_replica, slow_eviction, statefulset_stuck, unspread_replicas,
};
use crate::finding::Finding;

/// These rules say that the workload itself is down or lost with its node. The others are about a second writer, about
/// harm to other workloads, or about a change that would stop a Pod on a healthy node.
static ABOUT_DOWNTIME: [&Rule; 16] = [
    &bare_pod::RULE,
    &one_off_pod::RULE,
    &slow_eviction::RULE,
    &never_evicted::RULE,
    &rwo_recreate::RULE,
    &rwo_rolling::RULE,
    &statefulset_stuck::RULE,
    &pinned_to_node::RULE,
    &single_copy_volume::RULE,
    &host_path::RULE,
    &host_device::RULE,
    &job_not_retried::RULE,
    &recreate_rollout::RULE,
    &cronjob_forbid::RULE,
    &single_replica::RULE,
    &unspread_replicas::RULE,
];

pub fn can_be_accepted(rule: &Rule, finding: &Finding) -> bool {
    ABOUT_DOWNTIME.contains(&rule) && !finding.goes_beyond_downtime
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
