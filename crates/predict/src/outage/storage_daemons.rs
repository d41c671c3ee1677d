//! Decides whether a storage system keeps serving without the daemons that are pinned to the dead nodes.

use outlive_model::cluster::Pod;
use outlive_model::vendors::{self, DaemonRole};

use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Returns the Pod's role if the Pod is a pinned storage daemon, and the other daemons of that role are enough.
pub fn redundant_role(index: &ClusterIndex, outage: &Outage, pod: &Pod) -> Option<&'static DaemonRole> {
    let daemon = vendors::storage_daemon(&pod.workload)?;
    daemon.pinned_host?;
    let pods =
        index.cluster.all_pods().enumerate().map(|(id, pod)| (&pod.workload, outage.serves(index, id)));
    vendors::enough_daemons(pod.namespace(), daemon.role, pods)?.then_some(daemon.role)
}
