//! Finds the workloads whose replicas have all ended up on one node.

use outlive_model::ObjectKind;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_predict::{ClusterIndex, WorkloadName, has_another_node};

/// All replicas of this workload run on one node, although another node could run one of them.
pub struct PiledUpWorkload {
    pub name: WorkloadName,
    pub node: String,
    /// This is one of the replicas, by its id in the `ClusterIndex`.
    pub pod: usize,
}

pub fn piled_up_workloads(index: &ClusterIndex) -> Vec<PiledUpWorkload> {
    let mut found = Vec::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        let Some(owner) = pod.workload.known_owner() else { continue };
        if !owner.replaces_at_once() && owner != ObjectKind::StatefulSet {
            continue;
        }
        let mut replicas = index.siblings(id).iter().copied().filter(|&other| index.pod(other).is_serving());
        // Each workload is checked once, at its first serving Pod.
        if replicas.next() != Some(id) {
            continue;
        }
        let other_nodes: Vec<_> = replicas.map(|other| index.node_of[other]).collect();
        if other_nodes.is_empty() || other_nodes.iter().any(|&node| node != index.node_of[id]) {
            continue;
        }
        // Replicas that share a single-node volume have to run together.
        let shares_a_volume =
            owner != ObjectKind::StatefulSet && index.cluster.obstacles(pod).blocking_mount().is_some();
        let is_accepted = index.cluster.on_node_loss(pod) == Some(OnNodeLoss::Accept);
        if !shares_a_volume && !is_accepted && has_another_node(index, id) {
            found.push(PiledUpWorkload { name: index.name_of(id), node: pod.node().into(), pod: id });
        }
    }
    found
}
