//! Groups the Pods by the workload that they are reported under.

use std::collections::HashMap;

use outlive_model::cluster::Cluster;

pub struct Workloads {
    pub of_pod: Vec<usize>,
    pub members: Vec<Vec<usize>>,
}

impl Workloads {
    pub fn of(cluster: &Cluster) -> Workloads {
        let mut numbers = HashMap::new();
        let mut workloads = Workloads { of_pod: Vec::new(), members: Vec::new() };
        for (id, pod) in cluster.all_pods().enumerate() {
            let workload = *numbers.entry((pod.namespace(), cluster.root_owner(pod))).or_insert_with(|| {
                workloads.members.push(Vec::new());
                workloads.members.len() - 1
            });
            workloads.of_pod.push(workload);
            workloads.members[workload].push(id);
        }
        workloads
    }

    /// Returns all Pods of this Pod's workload, including this Pod.
    pub fn siblings(&self, pod: usize) -> &[usize] {
        &self.members[self.of_pod[pod]]
    }
}
