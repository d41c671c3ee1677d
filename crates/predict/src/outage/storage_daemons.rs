//! Decides whether a storage system keeps serving without the daemons that are pinned to the dead nodes.

use std::collections::BTreeSet;

use outlive_model::cluster::Pod;
use outlive_model::vendors::{self, DaemonRole, Redundancy};

use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Returns the Pod's role if the Pod is a pinned storage daemon, and the other daemons of that role are enough.
pub fn redundant_role(index: &ClusterIndex, outage: &Outage, pod: &Pod) -> Option<&'static DaemonRole> {
    let daemon = vendors::storage_daemon(&pod.workload)?;
    let is_redundant =
        daemon.pinned_host.is_some() && enough_serve(index, outage, pod.namespace(), daemon.role);
    is_redundant.then_some(daemon.role)
}

fn enough_serve(index: &ClusterIndex, outage: &Outage, namespace: &str, role: &DaemonRole) -> bool {
    // Each daemon is a Deployment of its own, which has two Pods while one is being replaced.
    let mut all = BTreeSet::new();
    let mut serving = BTreeSet::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        if pod.namespace() == namespace
            && let Some(daemon) = vendors::storage_daemon(&pod.workload)
            && daemon.role == role
        {
            let member = (index.cluster.root_owner(pod), daemon.pinned_host);
            all.insert(member);
            if outage.serves(index, id) {
                serving.insert(member);
            }
        }
    }
    match role.redundancy {
        Redundancy::Majority => 2 * serving.len() > all.len(),
        Redundancy::TwoOfThreeHosts => {
            let hosts_down: BTreeSet<_> = all.difference(&serving).map(|(_, host)| host).collect();
            let hosts_up: BTreeSet<_> = serving.iter().map(|(_, host)| host).collect();
            hosts_down.len() <= 1 && hosts_up.len() >= 2
        }
    }
}
