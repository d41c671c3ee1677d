//! Lists what a release removes from a node, and what it has not removed yet.

use outlive_model::cluster::{Cluster, Pod};
use outlive_model::object::node::{Node, OUT_OF_SERVICE};

/// Names each volume that a release would detach, with its claim if that is known.
pub fn volumes_to_detach(cluster: &Cluster, node: &str) -> Vec<String> {
    cluster.attached_to(node).iter().map(|attachment| describe_volume(cluster, attachment.volume)).collect()
}

fn describe_volume(cluster: &Cluster, volume: &str) -> String {
    let claims = &cluster.facts().claims;
    match claims.iter().find(|(.., claim)| claim.volume.as_deref() == Some(volume)) {
        Some((namespace, name, _)) => format!("{volume} (claim {namespace}/{name})"),
        None => volume.into(),
    }
}

/// Names the Pods and the volume attachments that a release removes, and that still exist.
pub fn leftovers(cluster: &Cluster, node: &str) -> Vec<String> {
    let attachments = cluster.attached_to(node);
    let taint = cluster.node(node).and_then(|node| node.taint(OUT_OF_SERVICE, "NoExecute"));
    let mut attachments_that_stay = Vec::new();
    let mut leftovers = Vec::new();
    for pod in cluster.all_pods().filter(|pod| pod.node() == node) {
        let stays = match taint {
            Some(taint) => pod.stays_under(&taint.value),
            None => pod.outlasts_release(),
        };
        if stays {
            attachments_that_stay.extend(cluster.mounted_by(pod, &attachments));
        } else if !is_in_an_eviction_loop(cluster, pod) {
            leftovers.push(format!("Pod {}/{}", pod.namespace(), pod.name()));
        }
    }
    // A node that has rebooted has none of its old volumes mounted, and Kubernetes detaches each volume before it
    // attaches it elsewhere. So the attachments do no harm. A wait for them might also never end, because the CSI
    // attacher may be able to run only on this node, after the taint is gone.
    if cluster.node(node).is_some_and(is_back_from_a_reboot) {
        return leftovers;
    }
    for attachment in &attachments {
        if !attachments_that_stay.contains(attachment) {
            leftovers.push(attachment.to_string());
        }
    }
    leftovers
}

fn is_back_from_a_reboot(node: &Node) -> bool {
    node.is_ready() && node.never_off_warning().is_none()
}

/// A controller whose template has `nodeName` puts one Pod after another on the released node. Kubernetes evicts
/// each of them before it runs.
fn is_in_an_eviction_loop(cluster: &Cluster, pod: &Pod) -> bool {
    !pod.started && cluster.controller(pod).is_some_and(|controller| !controller.node_name.is_empty())
}
