//! Holds what the scheduler works out once for a snapshot, so that no forecast has to walk over all Pods.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use outlive_model::cluster::{Cluster, Pod};

use super::spread::{SpreadDomains, spread_alike, strict_spreads};
use crate::index::ClusterIndex;

#[derive(Default)]
pub struct SchedulingTables {
    /// These are the replacements that differ from their Pods.
    replacements: HashMap<usize, Pod>,
    /// The template of each of these Pods has changed since the Pod was made.
    pub outdated: HashSet<usize>,
    /// These Pods have no node yet.
    pub unscheduled: Vec<usize>,
    /// These Pods have a container that cannot start. The key is the name of their controller.
    pub failing: HashMap<String, Vec<usize>>,
    /// The key is a CSI driver that some node runs. A node whose CSINode was not read is never listed.
    pub nodes_without_driver: HashMap<String, Vec<usize>>,
    pub lowest_priority: i64,
    /// Pods whose replacements spread alike have the same position in `spread_groups`.
    spread_group_of: HashMap<usize, usize>,
    /// A group is counted when a forecast first needs it.
    spread_groups: Vec<OnceLock<Vec<SpreadDomains>>>,
}

impl SchedulingTables {
    pub fn new(cluster: &Cluster) -> SchedulingTables {
        let mut tables = SchedulingTables {
            nodes_without_driver: nodes_without_driver(cluster),
            lowest_priority: cluster.all_pods().map(|pod| pod.priority).min().unwrap_or(0),
            ..SchedulingTables::default()
        };
        for (id, pod) in cluster.all_pods().enumerate() {
            tables.add_replacement(cluster, id, pod);
            if pod.is_terminating() {
                continue;
            }
            if pod.node().is_empty() {
                tables.unscheduled.push(id);
            }
            if pod.start_failure.is_some()
                && let Some(owner) = pod.workload.meta.controller()
            {
                tables.failing.entry(owner.name.clone()).or_default().push(id);
            }
        }
        tables.group_by_spread(cluster);
        tables
    }

    fn add_replacement(&mut self, cluster: &Cluster, id: usize, pod: &Pod) {
        let template = cluster.controller(pod).and_then(|controller| controller.template.as_ref());
        let from_template = template.and_then(|template| template.replacement_of(pod));
        if from_template.is_some() {
            self.outdated.insert(id);
        }
        let with_defaults = cluster.with_default_resources(from_template.as_ref().unwrap_or(pod));
        if let Some(replacement) = with_defaults.or(from_template) {
            self.replacements.insert(id, replacement);
        }
    }

    fn group_by_spread(&mut self, cluster: &Cluster) {
        let mut groups_by_owner: HashMap<_, Vec<(&Pod, usize)>> = HashMap::new();
        for (id, old) in cluster.all_pods().enumerate() {
            let pod = self.replacements.get(&id).unwrap_or(old);
            if strict_spreads(pod).next().is_none() {
                continue;
            }
            let owner = pod.workload.meta.controller().map_or(pod.name(), |owner| &owner.name);
            let groups = groups_by_owner.entry((pod.namespace(), owner)).or_default();
            let known = groups.iter().find(|(first, _)| spread_alike(first, pod)).map(|&(_, group)| group);
            let group = known.unwrap_or(self.spread_groups.len());
            if known.is_none() {
                groups.push((pod, group));
                self.spread_groups.push(OnceLock::new());
            }
            self.spread_group_of.insert(id, group);
        }
    }
}

impl ClusterIndex<'_> {
    /// Returns the Pod that the controller would create in place of this one, after admission has added its defaults.
    pub fn replacement(&self, pod: usize) -> &Pod {
        self.scheduling.replacements.get(&pod).unwrap_or(self.pod(pod))
    }

    /// Returns the group of a replacement that must spread, and the domains of each of its constraints.
    pub(super) fn spread_group(&self, id: usize) -> Option<(usize, &[SpreadDomains])> {
        let group = *self.scheduling.spread_group_of.get(&id)?;
        let pod = self.replacement(id);
        let count = || strict_spreads(pod).map(|spread| SpreadDomains::count(self, pod, spread)).collect();
        Some((group, self.scheduling.spread_groups[group].get_or_init(count)))
    }
}

fn nodes_without_driver(cluster: &Cluster) -> HashMap<String, Vec<usize>> {
    let drivers = cluster.csi_nodes.within("").flat_map(|(_, node)| &*node.spec.drivers);
    let mut all: HashMap<_, _> = drivers.map(|driver| (driver.name.clone(), Vec::new())).collect();
    for (id, node) in cluster.nodes.iter().enumerate() {
        let Some(csi_node) = cluster.csi_nodes.get("", node.name()) else { continue };
        for (_, nodes) in all.iter_mut().filter(|(driver, _)| csi_node.driver(driver).is_none()) {
            nodes.push(id);
        }
    }
    all
}
