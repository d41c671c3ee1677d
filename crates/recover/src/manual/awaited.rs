//! Says whether one workload is back after the release of its node.

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::failover::ReplicaCount;
use outlive_predict::{ClusterIndex, Outcome, WorkloadForecast};

use super::follow::BackedOffController;

/// A workload that the release should bring back.
pub struct AwaitedWorkload {
    pub forecast: WorkloadForecast,
    /// The number of Pods that its controller asked for when the release began.
    desired: i64,
    ready_before: usize,
    /// These Pods were not Ready for reasons of their own. The release does not wait for them, and does not count
    /// them as replacements.
    ignored_pods: Vec<String>,
    controller_kind: ObjectKind,
    controller_name: String,
    /// The user has been told that the workload is back. It may have gone down again since then.
    pub is_reported_back: bool,
}

impl AwaitedWorkload {
    /// Returns `None` for a workload that is back already, or that a release does not bring back.
    pub fn of(index: &ClusterIndex, forecast: &WorkloadForecast) -> Option<AwaitedWorkload> {
        let worst_pod = &forecast.worst_pod;
        let will_be_replaced = matches!(worst_pod.outcome, Outcome::Stuck | Outcome::Recovers)
            && !worst_pod.is_already_replaced();
        if !will_be_replaced && !worst_pod.waits_for_its_new_pod() {
            return None;
        }
        let cluster = index.cluster;
        let dead_node = cluster.node(&forecast.node)?;
        let pod = cluster.all_pods().find(|pod| is_listed_in(forecast, pod))?;
        let desired = cluster.wanted_replicas(pod)?;
        if desired <= 0 {
            return None;
        }
        let mut ready_before = forecast.pods.len();
        let mut ignored_pods = Vec::new();
        for sibling in pods_on_ready_nodes(index, forecast) {
            if sibling.ready {
                ready_before += 1;
            } else if !is_listed_in(forecast, sibling) && !sibling.was_made_since_the_death_of(dead_node) {
                ignored_pods.push(sibling.name().to_owned());
            }
        }
        Some(AwaitedWorkload {
            forecast: forecast.clone(),
            desired,
            ready_before,
            ignored_pods,
            controller_kind: pod.workload.known_owner()?,
            controller_name: pod.workload.meta.controller()?.name.clone(),
            is_reported_back: false,
        })
    }

    pub fn is_back(&self, index: &ClusterIndex) -> bool {
        self.is_a_finished_job(index)
            || self.is_back_with(self.scheduled_pods(index).filter(|pod| pod.is_serving()).count())
    }

    /// Returns the workload's controller if it has not replaced the old Pods, and a ResourceQuota or a webhook may be
    /// the cause. A controller whose Pods were refused waits for a long time before it tries again.
    pub fn backed_off_controller(&self, index: &ClusterIndex) -> Option<BackedOffController> {
        let cluster = index.cluster;
        let has_a_quota = cluster.quotas.within(&self.forecast.namespace).next().is_some();
        let has_a_fail_closed_webhook = cluster.facts().fail_closed_webhooks().next().is_some();
        if !has_a_quota && !has_a_fail_closed_webhook {
            return None;
        }
        let is_an_old_pod = |pod: &Pod| pod.node() == self.forecast.node && is_listed_in(&self.forecast, pod);
        if cluster.all_pods().any(is_an_old_pod) || self.is_back_with(self.scheduled_pods(index).count()) {
            return None;
        }
        Some(BackedOffController {
            kind: self.controller_kind,
            namespace: self.forecast.namespace.clone(),
            name: self.controller_name.clone(),
        })
    }

    /// A Job's new Pod can start and finish between two readings of the cluster.
    fn is_a_finished_job(&self, index: &ClusterIndex) -> bool {
        if self.controller_kind != ObjectKind::Job {
            return false;
        }
        let job =
            index.cluster.find_controller(&self.forecast.namespace, ObjectKind::Job, &self.controller_name);
        job.is_some_and(|job| job.replicas == 0)
    }

    fn is_back_with(&self, serving: usize) -> bool {
        ReplicaCount { desired: Some(self.desired), ready_before: Some(self.ready_before), serving }.is_back()
    }

    fn scheduled_pods<'a>(&'a self, index: &'a ClusterIndex) -> impl Iterator<Item = &'a Pod> {
        pods_on_ready_nodes(index, &self.forecast)
            .filter(|pod| !self.ignored_pods.iter().any(|name| name == pod.name()))
    }
}

fn is_listed_in(forecast: &WorkloadForecast, pod: &Pod) -> bool {
    pod.namespace() == forecast.namespace && forecast.pods.iter().any(|name| name == pod.name())
}

fn pods_on_ready_nodes<'a>(
    index: &'a ClusterIndex,
    workload: &'a WorkloadForecast,
) -> impl Iterator<Item = &'a Pod> {
    let is_on_a_ready_node = |id: &usize| index.node_of[*id].is_some_and(|node| index.node(node).is_ready());
    let pods = (0..index.cluster.pods.len()).filter(is_on_a_ready_node).map(|id| index.pod(id));
    pods.filter(|pod| {
        pod.namespace() == workload.namespace
            && !pod.is_terminating()
            && index.cluster.root_owner(pod) == (&workload.kind, &workload.name)
    })
}
