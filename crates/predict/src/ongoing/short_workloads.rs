//! Finds workloads that have fewer Pods than they should have. With no Pod to show it, only the controller does.

use std::collections::HashMap;

use outlive_model::ObjectKind;
use outlive_model::cluster::Controller;
use outlive_model::on_node_loss::OnNodeLoss;

use crate::forecast::WorkloadForecast;
use crate::forecast::pod::PodForecast;
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;

/// This workload has fewer Pods than it should have.
pub struct ShortWorkload<'a> {
    pub name: WorkloadName,
    pub controller: &'a Controller,
    pub is_accepted: bool,
    ready: usize,
}

pub fn short_workloads<'a>(index: &ClusterIndex<'a>) -> Vec<ShortWorkload<'a>> {
    let cluster = index.cluster;
    // This counts each workload's Pods, and how many of them are Ready.
    let mut counts: HashMap<_, (i64, usize)> = HashMap::new();
    for pod in cluster.all_pods().filter(|pod| !pod.is_terminating()) {
        let (pods, ready) = counts.entry((pod.namespace(), cluster.root_owner(pod))).or_default();
        *pods += 1;
        *ready += usize::from(pod.ready);
    }
    let mut short = Vec::new();
    for (namespace, name, controller) in cluster.root_controllers() {
        let kind = controller.kind;
        let (pods, ready) = counts.get(&(namespace, (kind.name(), name))).copied().unwrap_or_default();
        if (kind.replaces_at_once() || kind == ObjectKind::StatefulSet) && pods < controller.replicas {
            let name =
                WorkloadName { kind: kind.name().into(), namespace: namespace.into(), name: name.into() };
            let of_namespace = cluster.facts().namespace_choices.get("", namespace).copied();
            let is_accepted = controller.on_node_loss.or(of_namespace) == Some(OnNodeLoss::Accept);
            short.push(ShortWorkload { name, controller, is_accepted, ready });
        }
    }
    short
}

pub fn row(
    short: &ShortWorkload,
    node: &str,
    forecast: PodForecast,
    root_cause: Option<WorkloadName>,
) -> WorkloadForecast {
    let WorkloadName { kind, namespace, name } = short.name.clone();
    WorkloadForecast {
        kind,
        namespace,
        name,
        node: node.into(),
        replicas: Some(short.controller.replicas),
        ready_replicas: short.ready,
        serving: short.ready > 0,
        standby_seconds: None,
        accepted: short.is_accepted,
        worst_pod: forecast,
        root_cause,
        remaining_seconds: None,
        pods: Vec::new(),
    }
}
