//! Decides what a toleration, a volume, a pin or a controller does when a node dies.
//!
//! The rules, the webhook and the forecast all ask here, so they cannot disagree.

pub mod deployment;
mod host;
pub mod job;
mod mount;
mod pin;
mod pod_deletion;
mod replica_count;
pub mod statefulset;
#[cfg(test)]
mod tests;
mod toleration;
mod volume;

pub use host::HostDependency;
pub use mount::{Certainty, FORCED_DETACH_SECONDS, Mount, VolumeLock, VolumeWait};
pub use pin::{NodePin, PinnedBy};
pub use replica_count::ReplicaCount;
pub use toleration::{Eviction, NodeLossTaint};

use crate::facts::storage::Claim;
use crate::facts::{Facts, HostResource, Table};
use crate::on_node_loss::OnNodeLoss;
use crate::workload::Workload;

/// What keeps a Pod, or a template's Pods, from running on another node.
#[derive(Debug)]
pub struct FailoverObstacles {
    pub mounts: Vec<Mount>,
    pub pin: Option<NodePin>,
    pub host_dependencies: Vec<HostDependency>,
    /// The owner says that nothing on the node matters, and that a second copy does no harm.
    pub is_free_to_move: bool,
}

impl FailoverObstacles {
    /// `workload` is a template, or a Pod that is being created. `fresh` holds claims that are newer than `facts`.
    /// The caller applies the owner's choice with [`FailoverObstacles::under`].
    pub fn of(workload: &Workload, facts: &Facts, fresh: &Table<Claim>) -> FailoverObstacles {
        FailoverObstacles::new(workload, &workload.pod_spec().node_name, facts.mounts(workload, fresh))
    }

    /// The scheduler sets `nodeName` on every running Pod, so only a `nodeName` in the template pins the Pod.
    pub fn of_running(pod: &Workload, template_node_name: &str, facts: &Facts) -> FailoverObstacles {
        FailoverObstacles::new(pod, template_node_name, facts.mounts(pod, &Table::default()))
    }

    fn new(workload: &Workload, node_name: &str, mounts: Vec<Mount>) -> FailoverObstacles {
        FailoverObstacles {
            pin: NodePin::of(workload, node_name, &mounts),
            host_dependencies: HostDependency::all(workload, &mounts),
            mounts,
            is_free_to_move: false,
        }
    }

    /// Applies the owner's choice. `move` takes away the reasons not to move a Pod. It leaves the pins and the locks of
    /// volumes, because Kubernetes obeys those whatever the owner says.
    pub fn under(mut self, choice: Option<OnNodeLoss>) -> FailoverObstacles {
        match choice {
            Some(OnNodeLoss::Move) => {
                self.is_free_to_move = true;
                self.host_dependencies.clear();
            }
            Some(OnNodeLoss::Accept) | None => {}
        }
        self
    }

    /// Returns the device or the data for which the Pod belongs on one node. Advice to unpin such a Pod would only bring
    /// back the advice to pin it.
    pub fn reason_to_stay(&self) -> Option<&HostDependency> {
        let device = self.host_dependency(HostResource::Device);
        if self.pin.as_ref().is_some_and(NodePin::is_by_storage) {
            return device;
        }
        device.or_else(|| self.host_dependency(HostResource::Data))
    }

    pub fn certain_pin(&self) -> Option<&NodePin> {
        self.pin.as_ref().filter(|pin| pin.certain)
    }

    pub fn host_dependency(&self, resource: HostResource) -> Option<&HostDependency> {
        self.host_dependencies.iter().find(|dependency| dependency.resource == resource)
    }

    pub fn unfenced_mount(&self) -> Option<&Mount> {
        self.mounts_for_one_writer().find(|mount| mount.lock == VolumeLock::Unfenced)
    }

    /// Returns a volume that gets a second writer when Kubernetes evicts the Pod from a node that still runs. That is
    /// an unfenced disk, or else a ReadWriteOnce claim that nothing attaches, such as one on NFS.
    pub fn second_writer_mount(&self) -> Option<&Mount> {
        self.unfenced_mount().or_else(|| self.unguarded_share())
    }

    /// Returns whether an early eviction could start a second writer. `move` would waive this check, so no advice may
    /// offer `move` to such a workload.
    pub fn risks_a_second_writer(&self, workload: &Workload) -> bool {
        if self.is_free_to_move {
            return false;
        }
        if self.second_writer_mount().is_some() || self.mounts.iter().any(|mount| mount.may_become_unsafe) {
            return true;
        }
        // Without a grace period, nothing waits until the old Pod has stopped.
        let must_be_alone = workload.pod_owner_kind() == Some("StatefulSet")
            || self.mounts.iter().any(|mount| mount.exclusive);
        must_be_alone && workload.pod_spec().vanishes_on_eviction()
    }

    pub fn unguarded_share(&self) -> Option<&Mount> {
        self.mounts_for_one_writer().find(|mount| mount.is_unguarded_share)
    }

    /// Returns the volumes that a second writer could harm.
    fn mounts_for_one_writer(&self) -> impl Iterator<Item = &Mount> {
        let mounts = if self.is_free_to_move { &[] } else { &self.mounts[..] };
        mounts.iter()
    }

    /// Returns the first of the volumes that delay a replacement the longest, or else a volume that might delay it.
    pub fn blocking_mount(&self) -> Option<&Mount> {
        let worst = self.mounts.iter().map(|mount| mount.wait).max()?;
        if worst == VolumeWait::None {
            return None;
        }
        self.mounts.iter().find(|mount| mount.wait == worst)
    }
}
