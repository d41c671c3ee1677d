//! Decides whether a storage system ends a replacement's wait by deleting the dead node's Pod itself.

use super::{FailoverObstacles, VolumeWait};
use crate::facts::Facts;
use crate::vendors::PodDeleter;
use crate::workload::Workload;

impl FailoverObstacles {
    /// Returns the storage system of one of the volumes that can delete Pods, whether or not it is set to do so.
    pub fn possible_pod_deleter(&self) -> Option<&'static PodDeleter> {
        self.mounts.iter().find_map(|mount| mount.vendor?.pod_deleter())
    }

    /// Returns the storage system that is set to delete this Pod, or this template's Pods, if that frees everything that
    /// the replacement waits for.
    pub fn freeing_pod_deleter(&self, workload: &Workload, facts: &Facts) -> Option<&'static PodDeleter> {
        for (&vendor, policy) in &facts.pod_deletion_policies {
            let is_covered = match workload.pod_owner_kind() {
                Some("ReplicaSet") => policy.covers_deployments,
                Some("StatefulSet") => policy.covers_stateful_sets,
                _ => false,
            };
            let frees_everything = is_covered
                && self.pin.is_none()
                && workload.pod_spec().leaves_a_dead_node()
                && !workload.pod_spec().vanishes_on_eviction()
                && self.mounts.iter().any(|mount| mount.vendor == Some(vendor))
                && self
                    .mounts
                    .iter()
                    .all(|mount| mount.vendor == Some(vendor) || mount.wait == VolumeWait::None);
            if frees_everything {
                return vendor.pod_deleter();
            }
        }
        None
    }
}
