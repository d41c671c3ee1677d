//! A workload that a release should bring back, and whether it is.

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::failover::ReplicaCount;
use outlive_predict::{ClusterIndex, Outcome, WorkloadForecast};

pub struct AwaitedWorkload {
    pub row: WorkloadForecast,
    /// The number of Pods that its controller asked for when the release began.
    desired: i64,
    ready_before: usize,
    /// Its Pods that were not Ready for reasons of their own. They are not waited for, and make up for no other.
    bystanders: Vec<String>,
    /// The kind and name of its Pods' controller.
    controller: (ObjectKind, String),
    /// It has been reported as back, which need not last.
    pub was_back: bool,
}

impl AwaitedWorkload {
    /// `None` for a workload that is back already, or that a release does not bring back.
    pub fn of(index: &ClusterIndex, row: &WorkloadForecast) -> Option<AwaitedWorkload> {
        let comes_back = matches!(row.worst_pod.outcome, Outcome::Stuck | Outcome::Recovers)
            && !row.worst_pod.is_already_replaced();
        if !comes_back && !row.worst_pod.waits_for_its_new_pod() {
            return None;
        }
        let cluster = index.cluster;
        let dead = cluster.node(&row.node)?;
        let pod = cluster.all_pods().find(|pod| is_listed_in(row, pod))?;
        let desired = cluster.wanted_replicas(pod).filter(|&replicas| replicas > 0)?;
        let controller = (pod.workload.known_owner()?, pod.workload.meta.controller()?.name.clone());
        let (ready, unready): (Vec<_>, Vec<_>) = on_live_nodes(index, row).partition(|pod| pod.ready);
        let bystanders = unready
            .into_iter()
            .filter(|pod| !is_listed_in(row, pod) && !pod.was_made_since_the_death_of(dead))
            .map(|pod| pod.name().to_owned())
            .collect();
        let ready_before = ready.len() + row.pods.len();
        Some(AwaitedWorkload {
            row: row.clone(),
            desired,
            ready_before,
            bystanders,
            controller,
            was_back: false,
        })
    }

    pub fn is_back(&self, index: &ClusterIndex) -> bool {
        // A Job can run to its end between two looks.
        let (kind, name) = &self.controller;
        let controller = index.cluster.find_controller(&self.row.namespace, *kind, name);
        let has_succeeded = *kind == ObjectKind::Job && controller.is_some_and(|job| job.replicas == 0);
        has_succeeded || self.is_back_with(self.scheduled(index).filter(|pod| pod.is_serving()).count())
    }

    fn is_back_with(&self, serving: usize) -> bool {
        ReplicaCount { desired: Some(self.desired), ready_before: Some(self.ready_before), serving }.is_back()
    }

    fn scheduled<'a>(&'a self, index: &'a ClusterIndex) -> impl Iterator<Item = &'a Pod> {
        on_live_nodes(index, &self.row).filter(|pod| !self.bystanders.iter().any(|name| name == pod.name()))
    }

    /// Its controller, where a quota or a webhook may have sent that into a long back-off.
    pub fn controller_to_wake(&self, index: &ClusterIndex) -> Option<&(ObjectKind, String)> {
        let has_a_quota = index.cluster.quotas.within(&self.row.namespace).next().is_some();
        if !has_a_quota && index.cluster.facts().fail_closed_webhooks().next().is_none() {
            return None;
        }
        let is_old = |pod: &Pod| pod.node() == self.row.node && is_listed_in(&self.row, pod);
        if index.cluster.all_pods().any(is_old) || self.is_back_with(self.scheduled(index).count()) {
            return None;
        }
        Some(&self.controller)
    }
}

fn is_listed_in(row: &WorkloadForecast, pod: &Pod) -> bool {
    pod.namespace() == row.namespace && row.pods.iter().any(|name| name == pod.name())
}

fn on_live_nodes<'a>(index: &'a ClusterIndex, row: &'a WorkloadForecast) -> impl Iterator<Item = &'a Pod> {
    let is_on_a_live_node = |id: &usize| index.node_of[*id].is_some_and(|node| index.node(node).is_ready());
    let pods = (0..index.cluster.pods.len()).filter(is_on_a_live_node).map(|id| index.pod(id));
    pods.filter(|pod| {
        pod.namespace() == row.namespace
            && !pod.is_terminating()
            && index.cluster.root_owner(pod) == (&row.kind, &row.name)
    })
}
