//! Holds what outlive knows about OpenKruise, which has its own variants of Kubernetes' controllers.

use super::{OperatorResponse, owner_of_group};
use crate::workload::Workload;

fn owner_kind(pod: &Workload) -> Option<&str> {
    Some(&owner_of_group(pod, "apps.kruise.io")?.kind)
}

pub fn belongs_to_its_node(pod: &Workload) -> bool {
    matches!(owner_kind(pod), Some("DaemonSet" | "BroadcastJob"))
}

/// A CloneSet does not count a Terminating Pod. But it gives the new Pod the old one's claims, and with them its name.
pub fn operator_response(pod: &Workload) -> Option<OperatorResponse> {
    let has_its_own_claim = || pod.pod_spec().claim_names().any(|claim| claim.ends_with(&pod.meta.name));
    match owner_kind(pod)? {
        "CloneSet" if !has_its_own_claim() => Some(OperatorResponse::ReplacesAtOnce),
        "CloneSet" | "StatefulSet" => Some(OperatorResponse::WaitsForTheOldPod),
        _ => None,
    }
}

pub fn is_operator(pod: &Workload) -> bool {
    pod.meta.name.starts_with("kruise-controller-manager-")
}
