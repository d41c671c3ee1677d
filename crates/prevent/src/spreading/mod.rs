//! Decides which new Pods get a preference for separate nodes, and writes that preference as a JSON patch.
//!
//! The preference is a Pod anti-affinity. A topology spread constraint would turn off the scheduler's default spread
//! over zones. A second constraint cannot bring that back, because the scheduler then gives no score to a node without
//! a zone label.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use json_patch::{AddOperation, PatchOperation};
use jsonptr::PointerBuf;
use outlive_model::ObjectKind;
use outlive_model::failover::{FailoverObstacles, Mount, VolumeLock};
use outlive_model::object::pod::PodSpec;
use outlive_model::object::{Present, fields};
use outlive_model::workload::Workload;
use serde_json::json;

/// The scheduler scales the weights of all terms to one range, so this matters only against the terms of other Pods.
const WEIGHT: i64 = 100;

/// A Deployment or an Argo Rollout gives one of these labels to all Pods of one revision.
const TEMPLATE_HASH_LABELS: [&str; 2] = ["pod-template-hash", "rollouts-pod-template-hash"];

/// These labels differ between the Pods of one StatefulSet. The revision is among them because a StatefulSet removes
/// a Pod before it replaces it. So a Pod of an old revision is always another replica, and may stay for good.
const STATEFULSET_POD_LABELS: [&str; 3] =
    ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "controller-revision-hash"];

fields! {
    /// A [`Workload`] cannot tell a missing `affinity` from one that holds only fields that outlive does not read.
    pub struct PodAffinityJson {
        pub spec: PodAffinitySpecJson,
    }

    pub struct PodAffinitySpecJson {
        pub affinity: Present,
    }
}

/// Returns whether a new Pod, or the Pods of a template, should prefer separate nodes. The caller checks the policy.
pub fn applies_to(workload: &Workload, obstacles: &FailoverObstacles) -> bool {
    // A replica's own local volume is created where the Pod first runs, so that Pod needs the preference most.
    let is_pinned = obstacles.pin.as_ref().is_some_and(|pin| !pin.is_by_storage());
    let shares_a_volume_of_one_node =
        obstacles.mounts.iter().any(|mount| is_for_one_node(mount) && !is_per_replica(workload, mount));
    is_replicated(workload)
        && !places_itself(workload.pod_spec())
        && !is_pinned
        && !shares_a_volume_of_one_node
        && obstacles.host_dependencies.is_empty()
        && !sibling_labels(workload).is_empty()
}

/// Returns the operation that adds the preference to a new Pod. It keeps the Pod's node affinity.
///
/// The selector holds the labels' values. `matchLabelKeys` is not used, because a feature gate decides whether the API
/// server keeps it.
pub fn patch(pod: &Workload, written: &PodAffinityJson) -> PatchOperation {
    let term = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": sibling_labels(pod)},
    });
    let anti_affinity = json!({
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": WEIGHT, "podAffinityTerm": term}],
    });
    PatchOperation::Add(if written.spec.affinity.0 {
        let path = PointerBuf::from_tokens(["spec", "affinity", "podAntiAffinity"]);
        AddOperation { path, value: anti_affinity }
    } else {
        let path = PointerBuf::from_tokens(["spec", "affinity"]);
        AddOperation { path, value: json!({"podAntiAffinity": anti_affinity}) }
    })
}

fn is_replicated(workload: &Workload) -> bool {
    let controller =
        if workload.kind == ObjectKind::Pod { workload.known_owner() } else { Some(workload.kind) };
    controller.is_some_and(|kind| kind.replaces_at_once() || kind == ObjectKind::StatefulSet)
}

/// Returns whether the author has said where the Pod belongs in relation to other Pods.
fn places_itself(pod: &PodSpec) -> bool {
    let affinities = [&pod.affinity.pod_affinity, &pod.affinity.pod_anti_affinity];
    !pod.topology_spread_constraints.is_empty()
        || affinities.iter().any(|terms| !terms.required.is_empty() || !terms.preferred.is_empty())
}

/// A claim that is not known counts too, because a Pod on a second node might wait for it forever.
fn is_for_one_node(mount: &Mount) -> bool {
    mount.exclusive || mount.lock != VolumeLock::Free || mount.node_bound.is_some()
}

/// A Pod does not show its StatefulSet's claim templates. The controller names each such claim `VOLUME-POD`.
fn is_per_replica(workload: &Workload, mount: &Mount) -> bool {
    if workload.kind != ObjectKind::Pod || workload.known_owner() != Some(ObjectKind::StatefulSet) {
        return mount.per_replica;
    }
    workload.pod_spec().volumes.iter().enumerate().any(|(index, volume)| {
        let own_name = format!("{}-{}", volume.name, workload.meta.name);
        volume.persistent_volume_claim.as_ref().is_some_and(|claim| claim.claim_name == own_name)
            && mount.pointer == workload.pod_field(format_args!("volumes/{index}"))
    })
}

/// Returns the labels that select the other replicas.
fn sibling_labels(workload: &Workload) -> BTreeMap<&str, &str> {
    let labels = workload.pod_labels();
    // The hash covers the template's labels. Alone, it also matches a Pod whose other labels were changed later.
    if workload.known_owner() == Some(ObjectKind::ReplicaSet)
        && let Some(hash) = labels.iter().find(|(key, _)| TEMPLATE_HASH_LABELS.contains(key))
    {
        return BTreeMap::from([hash]);
    }
    labels.iter().filter(|(key, _)| !STATEFULSET_POD_LABELS.contains(key)).collect()
}
