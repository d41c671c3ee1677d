//! Records what each Pod needs, and who provides it. The graph is built once, and holds for every outage.

mod addresses;
mod discover;
mod leaders;
mod need;
mod platform;

use std::collections::{BTreeSet, HashMap};

pub use leaders::Leader;
pub use need::{Need, NeedKind, PlatformRole, PodStage, Provider};
use outlive_model::cluster::{Cluster, ExternalRoute};

use crate::index::pods_by_label::PodsByLabel;
use crate::index::workloads::Workloads;

#[derive(Default)]
pub struct DependencyGraph<'a> {
    pub providers: Vec<Provider<'a>>,
    /// Each entry is an ingress controller's provider, and the class or the Gateway that it serves.
    ingress_controllers: Vec<(usize, &'a str)>,
    /// The key is a Pod.
    needs: HashMap<usize, Vec<Need<'a>>>,
    by_pod: HashMap<usize, Vec<usize>>,
    by_node: HashMap<usize, Vec<usize>>,
    /// The key is a workload whose other Pods are idle standbys.
    sole_workers: HashMap<usize, Vec<Leader<'a>>>,
    /// This counts the replicas of each mounted volume for which outlive does not know the replicas' nodes.
    pub unlocated_replicas: HashMap<&'a str, usize>,
    /// An `outlive.dev/needs` annotation names these Services, but they do not exist.
    pub unknown_services: BTreeSet<String>,
}

impl<'a> DependencyGraph<'a> {
    pub fn of(
        cluster: &'a Cluster,
        pods_by_label: &PodsByLabel<'a>,
        nodes: &HashMap<&'a str, usize>,
        workloads: &Workloads,
    ) -> DependencyGraph<'a> {
        let mut graph = discover::builder(cluster, pods_by_label, nodes, workloads);
        for (id, provider) in graph.providers.iter().enumerate() {
            for &pod in &provider.pods {
                graph.by_pod.entry(pod).or_default().push(id);
            }
            for &node in &provider.nodes {
                graph.by_node.entry(node).or_default().push(id);
            }
        }
        graph
    }

    pub fn needs_of(&self, pod: usize) -> &[Need<'a>] {
        self.needs.get(&pod).map_or(&[], Vec::as_slice)
    }

    /// Returns the Pods that do all of a workload's work. There are none if every replica works.
    pub fn sole_workers(&self, workload: usize) -> &[Leader<'a>] {
        self.sole_workers.get(&workload).map_or(&[], Vec::as_slice)
    }

    pub fn provided_by_pod(&self, pod: usize) -> &[usize] {
        self.by_pod.get(&pod).map_or(&[], Vec::as_slice)
    }

    pub fn provided_by_node(&self, node: usize) -> &[usize] {
        self.by_node.get(&node).map_or(&[], Vec::as_slice)
    }

    /// Returns whether a route enters through this ingress controller, or `None` if it may use this one or another.
    pub fn enters_through(&self, route: &ExternalRoute, controller: usize) -> Option<bool> {
        let is_named = |&&(_, class): &&(usize, &str)| route.class_or_gateway.contains(class);
        let mut candidates: Vec<_> = self.ingress_controllers.iter().filter(is_named).collect();
        if candidates.is_empty() {
            candidates = self.ingress_controllers.iter().collect();
        }
        if candidates.iter().all(|&&(other, _)| other != controller) {
            return Some(false);
        }
        if candidates.len() == 1 { Some(true) } else { None }
    }
}
