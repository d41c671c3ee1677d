//! What Longhorn does about a dead node's Pods, under its `node-down-pod-deletion-policy`.
//!
//! Once such a Pod is Terminating, Longhorn removes the attachments of its Longhorn volumes, and deletes it by force when
//! its grace period is over.

use super::{Obstacles, VolumeWait};
use crate::facts::{Facts, PodDeletion};
use crate::workload::Workload;

/// Whether that frees all that this Pod's replacement, or this template's, waits for.
pub fn frees(facts: &Facts, workload: &Workload, obstacles: &Obstacles) -> bool {
    let PodDeletion { of_deployments, of_stateful_sets } = facts.longhorn_deletion;
    let is_covered = match workload.pod_owner_kind() {
        Some("ReplicaSet") => of_deployments,
        Some("StatefulSet") => of_stateful_sets,
        _ => false,
    };
    let mounts = &obstacles.mounts;
    is_covered
        && obstacles.pin.is_none()
        && workload.pod().leaves_a_dead_node()
        && !workload.pod().vanishes_on_eviction()
        && mounts.iter().any(|mount| mount.on_longhorn)
        && mounts.iter().all(|mount| mount.on_longhorn || mount.wait == VolumeWait::None)
}
