//! Builds look-up tables over a snapshot of the cluster, which all forecasts of that snapshot share.
//!
//! The whole crate identifies a Pod or a node by its position in the snapshot, as a `usize`.

pub mod pods_by_label;
pub mod workload_name;
pub mod workloads;

use std::collections::{BTreeSet, HashMap};

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::object::node::Node;
use outlive_model::object::quantity::Quantities;
use outlive_model::object::selector::LabelSelector;

use crate::dependencies::DependencyGraph;
use crate::forecast::exposure::Exposure;
use crate::index::pods_by_label::{Label, PodsByLabel};
use crate::index::workload_name::WorkloadName;
use crate::index::workloads::Workloads;
use crate::outage::control_plane::ControlPlane;
use crate::outage::releases::ReleaseSchedule;
use crate::scheduler::SchedulingTables;

pub struct ClusterIndex<'a> {
    pub cluster: &'a Cluster,
    /// Every forecast assumes that dead nodes are released on this schedule.
    pub releases: ReleaseSchedule,
    /// These nodes have stopped sending heartbeats, although they may still show Ready.
    pub silent_nodes: BTreeSet<String>,
    /// A drill runs on these nodes, so they can lose power at any moment.
    pub drilled_nodes: BTreeSet<String>,
    pub node_of: Vec<Option<usize>>,
    pub pods_on: Vec<Vec<usize>>,
    /// This is each node's free capacity, once its Terminating Pods are gone.
    pub free: Vec<Quantities>,
    /// The emptiest node comes first.
    pub ready_nodes: Vec<usize>,
    pub zone_of: Vec<usize>,
    pub zones: Vec<ZoneHealth>,
    pub workload_of: Vec<usize>,
    members: Vec<Vec<usize>>,
    /// The key is a Pod of a StatefulSet whose PodDisruptionBudget keeps a majority.
    majorities: HashMap<usize, usize>,
    pub exposure: Exposure<'a>,
    pub control_plane: ControlPlane,
    pub dependencies: DependencyGraph<'a>,
    pub scheduling: SchedulingTables,
    pods_by_label: PodsByLabel<'a>,
    /// Each Pod with a required anti-affinity is listed under one label that the term needs, or else under `None`.
    anti_affinity_by_label: HashMap<Option<Label<'a>>, Vec<usize>>,
}

/// The node controller judges a zone's health by these counts.
#[derive(Debug, Clone, Copy, Default)]
pub struct ZoneHealth {
    pub size: usize,
    pub unready: usize,
}

pub fn counts_for_its_zone(node: &Node) -> bool {
    !node.metadata.labels.has("node.kubernetes.io/exclude-disruption")
}

/// Gives each distinct key a number, in order of appearance. Returns each key's number, and the count of distinct keys.
fn number<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> (Vec<usize>, usize) {
    let mut seen = HashMap::new();
    let mut id = |key| {
        let next = seen.len();
        *seen.entry(key).or_insert(next)
    };
    (keys.map(&mut id).collect(), seen.len())
}

impl<'a> ClusterIndex<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let Cluster { nodes, pods, .. } = cluster;
        let by_name: HashMap<_, _> = nodes.iter().enumerate().map(|(id, node)| (node.name(), id)).collect();
        let (zone_of, zones) = number(nodes.iter().map(|node| (node.topology("region"), node.zone())));
        let workloads = Workloads::of(cluster);
        let node_of: Vec<_> = pods.iter().map(|pod| by_name.get(pod.node()).copied()).collect();
        let mut pods_on = vec![Vec::new(); nodes.len()];
        for (pod, node) in node_of.iter().enumerate() {
            if let Some(node) = *node {
                pods_on[node].push(pod);
            }
        }
        let pods_by_label = PodsByLabel::new(cluster.all_pods());
        let mut index = ClusterIndex {
            cluster,
            releases: ReleaseSchedule::Never,
            silent_nodes: BTreeSet::new(),
            drilled_nodes: BTreeSet::new(),
            control_plane: ControlPlane::of(cluster, &pods_on),
            scheduling: SchedulingTables::new(cluster),
            dependencies: DependencyGraph::of(cluster, &pods_by_label, &by_name, &workloads),
            node_of,
            pods_on,
            exposure: Exposure::default(),
            free: nodes.iter().map(|node| node.status.allocatable.clone()).collect(),
            ready_nodes: Vec::new(),
            zone_of,
            zones: vec![ZoneHealth::default(); zones],
            workload_of: workloads.of_pod,
            members: workloads.members,
            majorities: majorities(cluster, &pods_by_label),
            pods_by_label,
            anti_affinity_by_label: HashMap::new(),
        };
        for (id, pod) in pods.iter().enumerate() {
            index.add_pod(id, pod);
        }
        for (id, node) in nodes.iter().enumerate() {
            index.add_node(id, node);
        }
        let room: Vec<_> = (0..nodes.len()).map(|node| share_free(&nodes[node], &index.free[node])).collect();
        index.ready_nodes.sort_by(|&a, &b| room[b].total_cmp(&room[a]));
        index.exposure = Exposure::of(&index);
        index
    }

    fn add_pod(&mut self, id: usize, pod: &'a Pod) {
        let Some(node) = self.node_of[id] else { return };
        if !pod.is_terminating() {
            self.free[node].merge(&pod.requests, i64::saturating_sub);
        }
        for term in pod.workload.pod_spec().affinity.pod_anti_affinity.required.iter() {
            self.anti_affinity_by_label
                .entry(term.label_selector.as_ref().and_then(|each| each.needed_labels().last()))
                .or_default()
                .push(id);
        }
    }

    fn add_node(&mut self, id: usize, node: &Node) {
        if node.is_ready() {
            self.ready_nodes.push(id);
        }
        if counts_for_its_zone(node) {
            let zone = &mut self.zones[self.zone_of[id]];
            zone.size += 1;
            zone.unready += usize::from(!node.is_ready());
        }
    }

    /// Returns all Pods of this Pod's workload, including this Pod.
    pub fn siblings(&self, pod: usize) -> &[usize] {
        &self.members[self.workload_of[pod]]
    }

    /// Returns how many Pods are a majority of this Pod's StatefulSet, if its PodDisruptionBudget asks for one.
    pub fn required_majority(&self, pod: usize) -> Option<usize> {
        self.majorities.get(&pod).copied()
    }

    /// Returns whether the Pod serves, and its node is Ready.
    pub fn serves_on_a_ready_node(&self, pod: usize) -> bool {
        self.pod(pod).is_serving() && self.node_of[pod].is_some_and(|node| self.node(node).is_ready())
    }

    pub fn pod(&self, id: usize) -> &'a Pod {
        &self.cluster.pods[id]
    }

    pub fn node(&self, id: usize) -> &'a Node {
        &self.cluster.nodes[id]
    }

    /// Returns the namespace's Pods that the selector might match. The caller still applies the selector.
    pub fn candidates(&self, namespace: &'a str, selector: &'a LabelSelector) -> &[usize] {
        self.pods_by_label.candidates(namespace, selector.needed_labels())
    }

    /// Returns the workload that a Pod is reported under.
    pub fn name_of(&self, pod: usize) -> WorkloadName {
        let pod = self.pod(pod);
        let (kind, name) = self.cluster.root_owner(pod);
        WorkloadName { kind: kind.into(), namespace: pod.namespace().into(), name: name.into() }
    }

    /// Returns the scheduled Pods whose anti-affinity might match this Pod.
    pub fn anti_affinity_holders(&self, pod: &'a Pod) -> impl Iterator<Item = usize> {
        let keys = pod.labels().iter().map(Some).chain([None]);
        keys.filter_map(|key| self.anti_affinity_by_label.get(&key)).flatten().copied()
    }
}

fn majorities<'a>(cluster: &'a Cluster, pods_by_label: &PodsByLabel<'a>) -> HashMap<usize, usize> {
    let mut majorities = HashMap::new();
    for (namespace, _, budget) in cluster.facts().budgets.iter() {
        let Some(selector) = &budget.spec.selector else { continue };
        for &id in pods_by_label.candidates(namespace, selector.needed_labels()) {
            let pod = &cluster.pods[id];
            if pod.workload.known_owner() == Some(ObjectKind::StatefulSet)
                && budget.selects(pod.labels())
                && let Some(replicas) = cluster.wanted_replicas(pod)
                && budget.required_ready_pods(replicas) > replicas / 2
            {
                majorities.insert(id, usize::try_from(replicas / 2 + 1).unwrap_or(0));
            }
        }
    }
    majorities
}

/// The scheduler prefers the node with the greatest share of its CPU and memory left.
pub fn share_free(node: &Node, free: &Quantities) -> f64 {
    ["cpu", "memory"]
        .iter()
        .map(|name| free.get(name) as f64 / node.status.allocatable.get(name).max(1) as f64)
        .sum()
}
