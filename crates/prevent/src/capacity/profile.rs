//! Cuts a Pod down to what decides how much room it needs, and where. The replicas of a workload share one profile.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::object::pod::{Affinity, PodAffinityTerm, PodSpec, Toleration};
use outlive_model::object::selector::names_one_node;
use outlive_model::workload::Workload;

use super::amounts::ResourceVector;

/// Only these kinds' Pods count as moving. The webhook watches no other workloads, so it cannot tell whether they accept
/// their loss, name a node or give up, and every program must come to the same figure.
pub const MOVING_KINDS: [ObjectKind; 2] = [ObjectKind::Deployment, ObjectKind::StatefulSet];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodProfile {
    pub namespace: Box<str>,
    /// This is the workload that a person wrote, if Kubernetes itself controls the Pod.
    pub workload: Option<(ObjectKind, Box<str>)>,
    pub requests: ResourceVector,
    pub priority: i64,
    pub priority_class: Box<str>,
    /// The Pod's own annotation says whether it may be down with its node.
    pub is_accepted: Option<bool>,
    /// This is `None` if the Pod would not move, or if outlive cannot tell.
    pub placement: Option<SharedPlacement>,
    pub claims: Box<[Box<str>]>,
    pub is_one_per_node: bool,
}

/// Many workloads choose their nodes in the same way, so the view keeps each placement once and compares addresses.
#[derive(Debug, Clone)]
pub struct SharedPlacement(pub Arc<PodSpec>);

impl PartialEq for SharedPlacement {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedPlacement {}

impl Hash for SharedPlacement {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// Returns only the fields that choose nodes: the selector, the required node affinity and the tolerations.
pub fn placement_of(spec: &PodSpec) -> PodSpec {
    // The rule is silent while any node has one of these taints.
    let is_about_an_outage = |each: &Toleration| {
        matches!(&*each.key, "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable")
    };
    PodSpec {
        node_selector: spec.node_selector.clone(),
        affinity: Affinity { node_affinity: spec.affinity.node_affinity.clone(), ..Affinity::default() },
        tolerations: spec.tolerations.iter().filter(|each| !is_about_an_outage(each)).cloned().collect(),
        ..PodSpec::default()
    }
}

/// Returns whether the default scheduler would ever get a replacement for the Pod, if its controller makes one.
pub fn is_rescheduled(pod: &Pod) -> bool {
    pod.unmodelled.is_none() && (pod.spec().leaves_a_dead_node() || !pod.spec().tolerates_a_release())
}

/// Returns whether no two of the workload's Pods can share a node.
pub fn is_one_per_node(workload: &Workload) -> bool {
    let spec = workload.pod_spec();
    let repels_its_like = |term: &PodAffinityTerm| {
        names_one_node(&term.topology_key)
            && term.label_selector.as_ref().is_some_and(|selector| selector.matches(workload.pod_labels()))
    };
    spec.host_ports().next().is_some() || spec.affinity.pod_anti_affinity.required.iter().any(repels_its_like)
}
