//! Decides whether a replicated database serves without one of its instances.

use outlive_model::vendors::{self, DatabaseRole};

use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Returns a standby that the operator can promote, if this Pod is a database's primary.
///
/// In a drain the standby's node must not be cordoned, and the operator waits while another standby is starting.
pub fn successor(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<usize> {
    let role = |pod: usize| vendors::database_role(&index.pod(pod).workload);
    let DatabaseRole::Primary { .. } = role(id)? else { return None };
    let mut standbys =
        index.siblings(id).iter().copied().filter(|&pod| role(pod) == Some(DatabaseRole::Standby));
    let stays = |pod: usize| outage.failure_of(index, pod).is_none();
    if !outage.is_a_drain {
        return standbys.find(|&pod| outage.serves(index, pod));
    }
    if standbys.clone().any(|pod| stays(pod) && index.pod(pod).started && !index.pod(pod).ready) {
        return None;
    }
    let is_schedulable =
        |pod: usize| index.node_of[pod].is_some_and(|node| !index.node(node).spec.unschedulable);
    standbys.find(|&pod| stays(pod) && outage.serves(index, pod) && is_schedulable(pod))
}
