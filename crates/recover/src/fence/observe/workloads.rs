//! What a node holds, as far as that bears on its release.

use std::collections::BTreeSet;
use std::time::Duration;

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod, PodLoss};
use outlive_model::failover::ReplicaCount;

use crate::effects;
use crate::fence::state::ControllerRef;
use crate::keep::KeepDuration;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodeWorkloads {
    /// The node had the taint already when this was read.
    pub of_a_released_node: bool,
    pub pods: Vec<PodOnNode>,
    /// What stays down for long or for good unless the node is released.
    pub waiting: Vec<String>,
    /// A release would move a Pod to another node, or detach a volume.
    pub would_move: bool,
    /// The volumes that have no healthy copy on any other node, as a message names them.
    pub last_copies: Vec<String>,
    /// The Pods that end for good when their machine loses power, and would run on if it is only cut off.
    pub ended_by_a_power_cut: Vec<String>,
    /// The shortest toleration among the Pods whose eviction starts a second writer.
    pub second_writer_after: Option<Duration>,
    /// The Pods that stay on the node through its release.
    pub kept: Vec<PodToKeep>,
    /// What a release would lose of the Pods that cannot be kept, each with its Pod.
    pub losses: Vec<(String, PodLoss)>,
    pub leftovers: Vec<String>,
    /// The controllers that bring its Pods back elsewhere.
    pub awaited: Vec<ControllerRef>,
    /// Those that the record awaits, and that lack Ready Pods on other nodes.
    pub not_back: Vec<ControllerRef>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodOnNode {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub ready: bool,
    /// A drain leaves it there.
    pub stays: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodToKeep {
    pub pod: Box<Pod>,
    pub stay: KeepDuration,
    /// It has been changed since it was read.
    pub is_edited: bool,
}

impl NodeWorkloads {
    /// `cluster` needs only the node, its Pods and attachments, what those name, and the `followed` with their Pods.
    /// `may_edit` says which Pods the fencer may change, to keep them.
    pub fn of(
        cluster: &Cluster,
        node: &str,
        followed: &[ControllerRef],
        may_edit: impl Fn(&Pod) -> bool,
    ) -> NodeWorkloads {
        let mut holdings = NodeWorkloads {
            of_a_released_node: cluster.node(node).is_some_and(|node| node.is_released()),
            leftovers: effects::leftovers(cluster, node),
            not_back: followed.iter().filter(|each| !is_back(cluster, node, each)).cloned().collect(),
            ..NodeWorkloads::default()
        };
        let pods: Vec<_> = cluster.all_pods().filter(|pod| pod.node() == node).collect();
        let stakes = cluster.release_impacts(&pods, may_edit);
        let keeps_a_pod = stakes.iter().any(|stake| stake.is_kept);
        let shortest = stakes.iter().filter_map(|stake| stake.second_writer_after).min();
        holdings.second_writer_after = shortest.map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
        let mut awaited = BTreeSet::new();
        for stake in stakes {
            let pod = stake.pod;
            let title = format!("Pod {}/{}", pod.namespace(), pod.name());
            holdings.would_move |= stake.benefits_from_release();
            if stake.needs_a_release {
                holdings.waiting.push(title.clone());
            }
            if cluster.is_ended_by_a_power_cut(pod) {
                holdings.ended_by_a_power_cut.push(title.clone());
            }
            if stake.moves && cluster.controller(pod).is_some() {
                awaited.extend(ControllerRef::of(pod));
            }
            let mut keep =
                |stay| holdings.kept.push(PodToKeep { pod: pod.clone().into(), stay, is_edited: false });
            match stake.loss {
                Some(loss) if !stake.is_kept => holdings.losses.push((title, loss)),
                Some(loss) if loss.comes_with_eviction => keep(KeepDuration::UntilKubernetesWouldEvict),
                Some(_) => keep(KeepDuration::ForGood),
                None if keeps_a_pod && pod.outlasts_release() => keep(KeepDuration::AsItAsks),
                None => {}
            }
            holdings.pods.push(PodOnNode {
                namespace: pod.namespace().into(),
                name: pod.name().into(),
                uid: pod.workload.meta.uid.clone(),
                ready: pod.ready,
                stays: pod.belongs_to_its_node() || pod.outlasts_release(),
            });
        }
        let unused = cluster.unused_attachments(node, &pods);
        holdings.waiting.extend(unused.iter().map(|each| format!("volume {}", each.volume)));
        holdings.would_move |= !unused.is_empty();
        holdings.awaited = awaited.into_iter().collect();
        holdings
    }

    /// The one that holds a release back for longest.
    pub fn worst_loss(&self) -> Option<&(String, PodLoss)> {
        self.losses.iter().min_by_key(|(_, loss)| loss.comes_with_eviction)
    }

    pub fn has_pod(&self, namespace: &str, name: &str) -> bool {
        self.pods.iter().any(|pod| pod.name == name && pod.namespace == namespace)
    }
}

fn is_back(cluster: &Cluster, node: &str, controller: &ControllerRef) -> bool {
    let kind = ObjectKind::WORKLOADS.into_iter().find(|kind| kind.name() == controller.kind);
    let found = kind.and_then(|kind| cluster.find_controller(&controller.namespace, kind, &controller.name));
    let serves = |pod: &&Pod| pod.is_serving() && pod.node() != node && controller.owns(&pod.workload.meta);
    let serving = cluster.all_pods().filter(serves).count();
    ReplicaCount { desired: found.map(|found| found.replicas), ready_before: None, serving }.is_back()
}
