//! Holds what outlive knows about Strimzi, an operator for Kafka.

use super::{BudgetHandling, OperatorResponse, owner_of_group};
use crate::workload::Workload;

/// The Drain Cleaner sees every eviction in the cluster, and refuses only those of Strimzi's own Pods.
pub const EVICTION_WEBHOOK: &str = "strimzi-drain-cleaner.strimzi.io";

fn is_in_a_pod_set(pod: &Workload) -> bool {
    owner_of_group(pod, "core.strimzi.io").is_some_and(|owner| owner.kind == "StrimziPodSet")
}

/// A StrimziPodSet lists its Pods by name, and creates one only when no Pod has that name.
pub fn operator_response(pod: &Workload) -> Option<OperatorResponse> {
    is_in_a_pod_set(pod).then_some(OperatorResponse::WaitsForTheOldPod)
}

pub fn is_operator(pod: &Workload) -> bool {
    pod.pod_labels().get("strimzi.io/kind") == Some("cluster-operator")
}

pub fn budget_handling(pod: &Workload) -> Option<BudgetHandling> {
    is_in_a_pod_set(pod).then_some(BudgetHandling::RestartsThroughAHelper)
}

/// The Drain Cleaner answers an eviction by asking the operator to restart the Pod.
pub fn is_drain_helper(pod: &Workload) -> bool {
    pod.pod_labels().get("app") == Some("strimzi-drain-cleaner")
}

/// With ephemeral storage, the emptyDir `data` holds Kafka's log, so it is not listed here.
pub fn is_scratch_space(pod: &Workload, volume: &str) -> bool {
    is_in_a_pod_set(pod) && matches!(volume, "strimzi-tmp" | "rack-volume" | "ready-files")
}
