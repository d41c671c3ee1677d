//! Who needs whom, in the whole cluster. It is worked out once, and holds for every outage.

mod addresses;
mod discover;
mod need;
mod platform;

use std::collections::{BTreeSet, HashMap};

pub use need::{Need, NeedKind, PlatformRole, Provider, Stage};
use outlive_model::cluster::{Cluster, ExternalRoute};

use crate::index::pods_by_label::Labelled;

#[derive(Default)]
pub struct DependencyGraph<'a> {
    pub providers: Vec<Provider<'a>>,
    /// The ingress controllers, each with the class or the Gateway that it serves.
    entrances: Vec<(usize, &'a str)>,
    /// By Pod.
    needs: HashMap<usize, Vec<Need<'a>>>,
    by_pod: HashMap<usize, Vec<usize>>,
    by_node: HashMap<usize, Vec<usize>>,
    /// For each mounted volume whose copies are on nodes that are not known, how many it has.
    pub unplaced_copies: HashMap<&'a str, usize>,
    /// What is declared as a need, and is no Service.
    pub unknown_services: BTreeSet<String>,
}

impl<'a> DependencyGraph<'a> {
    pub fn of(
        cluster: &'a Cluster,
        labelled: &Labelled<'a>,
        nodes: &HashMap<&'a str, usize>,
    ) -> DependencyGraph<'a> {
        let mut site = discover::survey(cluster, labelled, nodes);
        for (id, provider) in site.providers.iter().enumerate() {
            for &pod in &provider.pods {
                site.by_pod.entry(pod).or_default().push(id);
            }
            for &node in &provider.nodes {
                site.by_node.entry(node).or_default().push(id);
            }
        }
        site
    }

    pub fn needs_of(&self, pod: usize) -> &[Need<'a>] {
        self.needs.get(&pod).map_or(&[], Vec::as_slice)
    }

    pub fn provided_by_pod(&self, pod: usize) -> &[usize] {
        self.by_pod.get(&pod).map_or(&[], Vec::as_slice)
    }

    pub fn provided_by_node(&self, node: usize) -> &[usize] {
        self.by_node.get(&node).map_or(&[], Vec::as_slice)
    }

    /// Whether a route enters through this ingress controller. `None` where it may take another.
    pub fn enters_through(&self, route: &ExternalRoute, controller: usize) -> Option<bool> {
        let is_named = |&&(_, class): &&(usize, &str)| route.class_or_gateway.contains(class);
        let mut candidates: Vec<_> = self.entrances.iter().filter(is_named).collect();
        if candidates.is_empty() {
            candidates = self.entrances.iter().collect();
        }
        if candidates.iter().all(|&&(other, _)| other != controller) {
            return Some(false);
        }
        (candidates.len() == 1).then_some(true)
    }
}
