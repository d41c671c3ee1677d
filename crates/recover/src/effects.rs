//! What a release does to a node's Pods and volumes, and what of that is still to come.

use outlive_model::cluster::{Cluster, Pod};
use outlive_model::object::node::{Node, OUT_OF_SERVICE};

/// The volumes that a release would detach, each with its claim where that is known.
pub fn volumes_to_detach(cluster: &Cluster, node: &str) -> Vec<String> {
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
    let taint = cluster.node(node).and_then(|node| node.taint(OUT_OF_SERVICE, "NoExecute"));
    let mut kept = Vec::new();
    let mut leftovers = Vec::new();
    for pod in cluster.all_pods().filter(|pod| pod.node() == node) {
        if taint.map_or_else(|| pod.outlasts_release(), |taint| pod.stays_under(&taint.value)) {
            kept.extend(cluster.mounted_by(pod, &attached));
        } else if !is_made_in_vain(cluster, pod) {
            leftovers.push(format!("Pod {}/{}", pod.namespace(), pod.name()));
        }
    }
    if !cluster.node(node).is_some_and(is_back_from_a_reboot) {
        leftovers.extend(attached.iter().filter(|each| !kept.contains(each)).map(ToString::to_string));
    }
    leftovers
}

/// Such a node has none of its old volumes mounted, and Kubernetes attaches none elsewhere before it is detached.
/// The attacher that would do that may be able to run only on this node, once the taint is gone.
fn is_back_from_a_reboot(node: &Node) -> bool {
    node.is_ready() && node.never_off_warning().is_none()
}

/// A template with `nodeName` puts one Pod after another on a released node. None of them ever runs.
fn is_made_in_vain(cluster: &Cluster, pod: &Pod) -> bool {
    !pod.started && cluster.controller(pod).is_some_and(|controller| !controller.node_name.is_empty())
}
