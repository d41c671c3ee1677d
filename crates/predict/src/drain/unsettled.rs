//! Says why the site cannot spare a node yet, because it has not recovered from an earlier reboot or failure.

use std::collections::HashSet;

use outlive_model::ObjectKind;
use outlive_model::object::node::Node;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::few;
use outlive_model::vendors::rebuild::{Rebuild, rebuild_of};

use super::{DrainObstacle, DrainObstacleKind};
use crate::index::ClusterIndex;
use crate::outage::{Outage, Timers};
use crate::scheduler::Scheduler;

/// Returns the reasons to wait before these nodes are taken away, by a reboot or by a drill.
///
/// The caller sets [`ClusterIndex::silent_nodes`] first, because Kubernetes shows such a node as Ready for a minute.
/// It sets [`ClusterIndex::drilled_nodes`] too.
pub fn why_unsettled(index: &ClusterIndex, nodes: &[usize]) -> Vec<DrainObstacle> {
    let mut obstacles = other_nodes_away(index, nodes);
    obstacles.extend(rebuilds(index));
    obstacles.extend(replicas_not_back(index, nodes));
    obstacles
}

/// Returns the rest of a sentence about a node that is not in service.
fn why_away(index: &ClusterIndex, node: &Node) -> Option<&'static str> {
    if !node.is_ready() {
        Some("is down")
    } else if index.silent_nodes.contains(node.name()) {
        Some("has stopped sending heartbeats")
    } else if node.is_released() {
        Some("is still released")
    } else if node.spec.unschedulable {
        Some("is cordoned")
    } else if index.drilled_nodes.contains(node.name()) {
        Some("is in a drill")
    } else {
        None
    }
}

fn other_nodes_away(index: &ClusterIndex, nodes: &[usize]) -> Vec<DrainObstacle> {
    let mut obstacles = Vec::new();
    for (id, node) in index.cluster.nodes.iter().enumerate() {
        if !nodes.contains(&id)
            && let Some(reason) = why_away(index, node)
        {
            let text = format!("{} {reason}", node.name());
            obstacles.push(DrainObstacle { kind: DrainObstacleKind::OtherNodeAway, text });
        }
    }
    obstacles
}

fn rebuilds(index: &ClusterIndex) -> Vec<DrainObstacle> {
    // A replica is not rebuilt while its node is away. That node holds the others already, and must not hold itself.
    let is_in_service =
        |name: &str| index.cluster.node(name).is_some_and(|node| why_away(index, node).is_none());
    let mut obstacles = Vec::new();
    for (volume, replicas) in &index.cluster.facts().replicas {
        let text = match rebuild_of(replicas, is_in_service) {
            Some(Rebuild::Running { node }) => format!("volume {volume} rebuilds its replica on {node}"),
            Some(Rebuild::Waiting { node }) => {
                format!("volume {volume} has a failed replica on {node}, which waits for its rebuild")
            }
            None => continue,
        };
        obstacles.push(DrainObstacle { kind: DrainObstacleKind::Rebuilding, text });
    }
    obstacles
}

/// Finds the workloads that need their Pods on these nodes, only because their Pods elsewhere are not Ready.
fn replicas_not_back(index: &ClusterIndex, nodes: &[usize]) -> Vec<DrainObstacle> {
    let is_elsewhere = |pod: usize| !index.node_of[pod].is_some_and(|node| nodes.contains(&node));
    let mut seen = HashSet::new();
    let mut obstacles = Vec::new();
    for &id in nodes.iter().flat_map(|&node| &index.pods_on[node]) {
        let pod = index.pod(id);
        if !pod.is_serving()
            || pod.belongs_to_its_node()
            || index.cluster.on_node_loss(pod) == Some(OnNodeLoss::Accept)
            || !seen.insert(index.workload_of[id])
        {
            continue;
        }
        let others = || index.siblings(id).iter().copied().filter(|&other| is_elsewhere(other));
        let needed = replicas_needed(index, id);
        if others().filter(|&other| index.serves_on_a_ready_node(other)).take(needed).count() == needed {
            continue;
        }
        let late: Vec<_> =
            others().filter(|&other| is_awaited(index, other)).map(|other| index.pod(other).name()).collect();
        if !late.is_empty() {
            let text = format!(
                "{} needs its Pod on {} until another is Ready: {}",
                index.name_of(id),
                pod.node(),
                few(&late)
            );
            obstacles.push(DrainObstacle { kind: DrainObstacleKind::NotBack, text });
        }
    }
    obstacles
}

/// A Deployment serves with one Pod, and a Job serves nobody. The Pods of any other workload may need a majority.
fn replicas_needed(index: &ClusterIndex, pod: usize) -> usize {
    match index.pod(pod).workload.known_owner() {
        Some(ObjectKind::Job) => 0,
        Some(kind) if kind.replaces_at_once() => 1,
        Some(_) | None => index.siblings(pod).len() / 2 + 1,
    }
}

/// Returns whether the Pod is not Ready, but can become so. Nobody waits for a Pod that no node can take.
fn is_awaited(index: &ClusterIndex, id: usize) -> bool {
    let pod = index.pod(id);
    if pod.ready || pod.is_terminating() {
        return false;
    }
    if let Some(node) = index.node_of[id] {
        return index.node(node).is_ready();
    }
    let no_outage = Outage::drain(index, &[], Timers::of_version(""));
    Scheduler::new(index, &no_outage, HashSet::new()).find(id).is_ok()
}
