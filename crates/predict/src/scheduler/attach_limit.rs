//! Filters nodes by the number of volumes that their CSINode allows for each driver.

use std::collections::HashSet;

use outlive_model::cluster::{Cluster, Pod};

use super::occupancy::Occupancy;

/// Returns the driver and the name of each of the Pod's CSI volumes.
pub fn csi_volumes<'a>(cluster: &'a Cluster, pod: &'a Pod) -> impl Iterator<Item = (&'a str, &'a str)> {
    let facts = cluster.facts();
    pod.spec().claim_names().filter_map(move |claim| {
        let name = facts.claims.get(pod.namespace(), claim)?.volume.as_deref()?;
        Some((facts.volumes.get("", name)?.driver.as_deref()?, name))
    })
}

/// Returns a driver of which the node cannot attach all the volumes that the Pod adds.
pub fn full_driver<'a>(occupancy: &Occupancy<'a>, pod: &'a Pod, node: usize) -> Option<&'a str> {
    let cluster = occupancy.index.cluster;
    let csi_node = cluster.csi_nodes.get("", occupancy.index.node(node).name())?;
    csi_volumes(cluster, pod).map(|(driver, _)| driver).find(|&driver| {
        let Some(limit) = csi_node.driver(driver).and_then(|each| each.allocatable.count) else {
            return false;
        };
        // Counting the claims needs no look-ups, and most nodes are far from their limit.
        let claims = occupancy.pods_on(node).chain([pod]).flat_map(|each| each.spec().claim_names());
        if claims.count() as i64 <= limit {
            return false;
        }
        let volumes_of = |pod| csi_volumes(cluster, pod).filter(|(each, _)| *each == driver);
        let mut attached: HashSet<_> = occupancy.pods_on(node).flat_map(volumes_of).collect();
        let before = attached.len();
        attached.extend(volumes_of(pod));
        attached.len() > before && attached.len() as i64 > limit
    })
}
