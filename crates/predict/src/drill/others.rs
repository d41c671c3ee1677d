//! Lists the hosts and workloads that the forecast gives no time, because a drill must not leave them broken either.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::on_node_loss::OnNodeLoss;

use super::condition::{Condition, PodGroup};
use super::margin::{SLACK_SECONDS, allowed_start_seconds};
use super::plan::{Expectation, Subject, Target};
use crate::index::ClusterIndex;

/// Once the node is in service, each of these has at least this long to be Ready again.
const SHORTEST_WAIT_SECONDS: i64 = 120;

/// `planned` are the targets that come from the forecast.
pub fn targets(index: &ClusterIndex, node: usize, planned: &[Target]) -> Vec<Target> {
    let mut targets = hosts(index, planned);
    targets.extend(workloads(index, node, planned));
    targets
}

fn target(subject: Subject, expectation: Expectation, conditions: BTreeSet<Condition>) -> Target {
    Target {
        subject,
        expectation,
        forecast_seconds: None,
        margin_seconds: SHORTEST_WAIT_SECONDS,
        start_seconds: 0,
        accepted: false,
        covered: false,
        not_measured: None,
        conditions,
    }
}

fn hosts(index: &ClusterIndex, planned: &[Target]) -> Vec<Target> {
    let mut hosts: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for route in &index.cluster.routes {
        let group = PodGroup::Service { namespace: route.namespace.clone(), name: route.service.clone() };
        if group.pods(index.cluster).any(|pod| pod.is_serving()) {
            hosts.entry(&route.host).or_default().insert(Condition::Ready(group, 1));
        }
    }
    let all = hosts
        .into_iter()
        .map(|(host, conditions)| target(Subject::Host(host.clone()), Expectation::StaysUp, conditions));
    all.filter(|host| planned.iter().all(|other| other.subject != host.subject)).collect()
}

fn workloads(index: &ClusterIndex, node: usize, planned: &[Target]) -> Vec<Target> {
    let mut ready: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        // A Pod that runs to an end may finish during the drill.
        if pod.is_serving() && !pod.spec().runs_once() {
            ready.entry(index.name_of(id)).or_default().push(id);
        }
    }
    let mut targets = Vec::new();
    for (name, pods) in ready {
        let group = PodGroup::Workload(name.clone());
        let subject = Subject::Workload(name);
        // The forecast's target for a database counts only its primary, so the other instances are counted here.
        let counts_every_pod = |other: &Target| {
            other
                .conditions
                .iter()
                .any(|each| matches!(each, Condition::Ready(counted, _) if *counted == group))
        };
        if planned.iter().any(|other| other.subject == subject && counts_every_pod(other)) {
            continue;
        }
        let is_on_the_node = pods.iter().any(|&pod| index.node_of[pod] == Some(node));
        let expectation = if is_on_the_node { Expectation::ReturnsWithTheNode } else { Expectation::StaysUp };
        let start_seconds = pods.iter().map(|&pod| allowed_start_seconds(index.pod(pod))).max().unwrap_or(0);
        let is_accepted =
            |&pod: &usize| index.cluster.on_node_loss(index.pod(pod)) == Some(OnNodeLoss::Accept);
        targets.push(Target {
            accepted: pods.iter().all(is_accepted),
            margin_seconds: SHORTEST_WAIT_SECONDS.max(SLACK_SECONDS + start_seconds),
            ..target(subject, expectation, [Condition::Ready(group, pods.len())].into())
        });
    }
    targets
}
