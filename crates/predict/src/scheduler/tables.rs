//! Holds what the scheduler works out once for a snapshot, so that no forecast has to walk over all Pods.

use std::collections::{HashMap, HashSet};

use outlive_model::cluster::{Cluster, Pod};

pub struct SchedulingTables {
    /// These are the replacements that differ from their Pods.
    replacements: HashMap<usize, Pod>,
    /// The template of each of these Pods has changed since the Pod was made.
    pub outdated: HashSet<usize>,
    /// These Pods have no node yet.
    pub unscheduled: Vec<usize>,
    /// These Pods have a container that cannot start.
    pub failing: Vec<usize>,
    pub lowest_priority: i64,
}

impl SchedulingTables {
    pub fn new(cluster: &Cluster) -> SchedulingTables {
        let mut tables = SchedulingTables {
            replacements: HashMap::new(),
            outdated: HashSet::new(),
            unscheduled: Vec::new(),
            failing: Vec::new(),
            lowest_priority: cluster.all_pods().map(|pod| pod.priority).min().unwrap_or(0),
        };
        for (id, pod) in cluster.all_pods().enumerate() {
            tables.add_replacement(cluster, id, pod);
            if pod.node().is_empty() && !pod.is_terminating() {
                tables.unscheduled.push(id);
            }
            if pod.start_failure.is_some() && !pod.is_terminating() {
                tables.failing.push(id);
            }
        }
        tables
    }

    /// Returns the Pod that the controller would create in place of this one, after admission has added its defaults.
    pub fn replacement<'a>(&'a self, cluster: &'a Cluster, pod: usize) -> &'a Pod {
        self.replacements.get(&pod).unwrap_or(&cluster.pods[pod])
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
}
