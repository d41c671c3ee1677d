//! What a release does to a node's Pods and volumes, and what of that is still to come.

use crate::model::cluster::{Cluster, Pod};

/// The volumes that a release would detach, each with its claim where that is known.
pub fn volumes(cluster: &Cluster, node: &str) -> Vec<String> {
    let claims = &cluster.facts().claims;
    let describe =
        |volume: &str| match claims.iter().find(|(.., claim)| claim.volume.as_deref() == Some(volume)) {
            Some((namespace, name, _)) => format!("{volume} (claim {namespace}/{name})"),
            None => volume.into(),
        };
    cluster.attached_to(node).iter().map(|each| describe(each.volume)).collect()
}

/// The Pods and attachments that a release removes and that are still there.
pub fn leftovers(cluster: &Cluster, node: &str) -> Vec<String> {
    let attached = cluster.attached_to(node);
    let mut kept = Vec::new();
    let mut leftovers = Vec::new();
    for pod in cluster.all_pods().filter(|pod| pod.node() == node) {
        if pod.outlasts_release() {
            kept.extend(cluster.mounted_by(pod, &attached));
        } else if !is_made_in_vain(cluster, pod) {
            leftovers.push(format!("Pod {}/{}", pod.namespace(), pod.name()));
        }
    }
    leftovers.extend(attached.iter().filter(|each| !kept.contains(each)).map(ToString::to_string));
    leftovers
}

/// A template with `nodeName` puts one Pod after another on a released node. None of them ever runs.
fn is_made_in_vain(cluster: &Cluster, pod: &Pod) -> bool {
    !pod.started && cluster.controller(pod).is_some_and(|controller| !controller.node_name.is_empty())
}
