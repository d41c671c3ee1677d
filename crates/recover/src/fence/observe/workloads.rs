//! A node's Pods and volumes, as far as they matter for its release.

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
    /// The Pods and volumes that stay down for long, or for ever, unless the node is released.
    pub waiting: Vec<String>,
    /// A release would move a Pod to another node, or detach a volume.
    pub would_move: bool,
    /// The volumes that have no healthy replica on any other node, in the words that a message uses for them.
    pub last_copies: Vec<String>,
    /// The storage daemons without which their quorum is lost, in the words that a message uses for them.
    pub needed_daemons: Vec<String>,
    /// The Pods that end for good when their machine loses power, but keep running if it is only cut off.
    pub ended_by_a_power_cut: Vec<String>,
    /// A Pod that runs Home Assistant. A Terminating Pod counts, because it keeps running while its kubelet is down.
    pub home_assistant: Option<String>,
    /// The shortest toleration among the Pods whose eviction starts a second writer.
    pub second_writer_after: Option<Duration>,
    /// The Pods that stay on the node through its release.
    pub kept: Vec<PodToKeep>,
    /// The Pods that cannot be kept, each with what a release would lose.
    pub losses: Vec<(String, PodLoss)>,
    /// What must be gone from the node before its taint may be removed.
    pub leftovers: Vec<String>,
    /// The controllers that bring the node's Pods back on other nodes.
    pub awaited: Vec<ControllerRef>,
    /// The controllers that the stored release awaits, and that still lack Ready Pods on other nodes.
    pub not_back: Vec<ControllerRef>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodOnNode {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub ready: bool,
    /// A drain leaves the Pod on the node.
    pub stays: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodToKeep {
    pub pod: Box<Pod>,
    pub stay: KeepDuration,
    /// The fencer has edited the Pod since it was read.
    pub is_edited: bool,
}

impl NodeWorkloads {
    /// `cluster` needs only the node, its Pods and attachments, the objects that those name, and the `followed`
    /// controllers with their Pods.
    /// `may_edit` says which Pods the fencer may change, to keep them.
    pub fn of(
        cluster: &Cluster,
        node: &str,
        followed: &[ControllerRef],
        may_edit: impl Fn(&Pod) -> bool,
    ) -> NodeWorkloads {
        let mut workloads = NodeWorkloads {
            of_a_released_node: cluster.node(node).is_some_and(|node| node.is_released()),
            leftovers: effects::leftovers(cluster, node),
            not_back: followed.iter().filter(|each| !is_back(cluster, node, each)).cloned().collect(),
            ..NodeWorkloads::default()
        };
        let pods: Vec<_> = cluster.all_pods().filter(|pod| pod.node() == node).collect();
        let impacts = cluster.release_impacts(&pods, may_edit);
        let keeps_a_pod = impacts.iter().any(|impact| impact.is_kept);
        let shortest = impacts.iter().filter_map(|impact| impact.second_writer_after).min();
        workloads.second_writer_after = shortest.map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
        let mut awaited = BTreeSet::new();
        for impact in impacts {
            let pod = impact.pod;
            let title = format!("Pod {}/{}", pod.namespace(), pod.name());
            workloads.would_move |= impact.benefits_from_release();
            if impact.needs_a_release {
                workloads.waiting.push(title.clone());
            }
            if cluster.is_ended_by_a_power_off(pod) {
                workloads.ended_by_a_power_cut.push(title.clone());
            }
            if runs_home_assistant(pod) {
                workloads.home_assistant = Some(title.clone());
            }
            if impact.moves && cluster.controller(pod).is_some() {
                awaited.extend(ControllerRef::of(pod));
            }
            let mut keep =
                |stay| workloads.kept.push(PodToKeep { pod: pod.clone().into(), stay, is_edited: false });
            match impact.loss {
                Some(loss) if !impact.is_kept => workloads.losses.push((title, loss)),
                Some(loss) if loss.comes_with_eviction => keep(KeepDuration::UntilKubernetesWouldEvict),
                Some(_) => keep(KeepDuration::Forever),
                None if keeps_a_pod && pod.outlasts_release() => keep(KeepDuration::AsItsAuthorSet),
                None => {}
            }
            workloads.pods.push(PodOnNode {
                namespace: pod.namespace().into(),
                name: pod.name().into(),
                uid: pod.workload.meta.uid.clone(),
                ready: pod.ready,
                stays: pod.belongs_to_its_node() || pod.outlasts_release(),
            });
        }
        let unused = cluster.unused_attachments(node, &pods);
        workloads.waiting.extend(unused.iter().map(|each| format!("volume {}", each.volume)));
        workloads.would_move |= !unused.is_empty();
        workloads.awaited = awaited.into_iter().collect();
        workloads
    }

    /// The loss that delays a release for the longest.
    pub fn worst_loss(&self) -> Option<&(String, PodLoss)> {
        self.losses.iter().min_by_key(|(_, loss)| loss.comes_with_eviction)
    }

    pub fn has_pod(&self, namespace: &str, name: &str) -> bool {
        self.pods.iter().any(|pod| pod.name == name && pod.namespace == namespace)
    }
}

/// The images of the project itself, of LinuxServer and of home-operations all have one of two names.
pub fn runs_home_assistant(pod: &Pod) -> bool {
    let is_its_image = |image: &str| {
        let name = image.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
        matches!(name, Some("home-assistant" | "homeassistant"))
    };
    pod.images.iter().any(|image| is_its_image(&image.name))
}

fn is_back(cluster: &Cluster, node: &str, controller: &ControllerRef) -> bool {
    let kind = ObjectKind::WORKLOADS.into_iter().find(|kind| kind.name() == controller.kind);
    let found = kind.and_then(|kind| cluster.find_controller(&controller.namespace, kind, &controller.name));
    let serves = |pod: &&Pod| pod.is_serving() && pod.node() != node && controller.owns(&pod.workload.meta);
    let serving = cluster.all_pods().filter(serves).count();
    ReplicaCount { desired: found.map(|found| found.replicas), ready_before: None, serving }.is_back()
}
