//! Decides whether a storage system keeps serving without the daemons that are pinned to the dead nodes.

use outlive_model::cluster::Pod;
use outlive_model::vendors::{self, DaemonRole};

use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Returns the Pod's role if the Pod is a pinned storage daemon, and the other daemons of that role are enough.
pub fn redundant_role(index: &ClusterIndex, outage: &Outage, pod: &Pod) -> Option<&'static DaemonRole> {
    let daemon = vendors::storage_daemon(&pod.workload)?;
    let is_redundant =
        daemon.pinned_host.is_some() && enough_serve(index, outage, pod.namespace(), daemon.role);
    is_redundant.then_some(daemon.role)
}

/// Returns the Pod's role if the Pod is a storage daemon, and too few daemons of that role are left.
pub fn role_without_quorum(index: &ClusterIndex, outage: &Outage, pod: &Pod) -> Option<&'static DaemonRole> {
    let role = vendors::storage_daemon(&pod.workload)?.role;
    (!enough_serve(index, outage, pod.namespace(), role)).then_some(role)
}

/// A namespace without such daemons has its storage outside the cluster, so the outage takes none of them away.
fn enough_serve(index: &ClusterIndex, outage: &Outage, namespace: &str, role: &DaemonRole) -> bool {
    let pods =
        index.cluster.all_pods().enumerate().map(|(id, pod)| (&pod.workload, outage.serves(index, id)));
    vendors::enough_daemons(namespace, role, pods).unwrap_or(true)
}
