//! Workloads with no Pod left to report on, because a webhook that has none either refuses the new ones.
//!
//! A release leads there, and so does the node's return: both remove the old Pods.

use std::collections::{HashMap, HashSet};

use outlive_model::ObjectKind;
use outlive_model::cluster::Controller;
use outlive_model::facts::AdmissionWebhook;

use crate::dependencies::{NeedKind, PlatformRole};
use crate::forecast::cause::Cause;
use crate::forecast::downtime::{Downtime, PlatformDowntime};
use crate::forecast::pod::{Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;

/// A workload that has fewer Pods than it should.
struct Short<'a> {
    name: WorkloadName,
    controller: &'a Controller,
    ready: usize,
}

/// `namespace` narrows the rows, or is empty.
pub fn add(index: &ClusterIndex, forecast: &mut Forecast, namespace: &str) {
    let silent: Vec<_> =
        index.cluster.facts().fail_closed_webhooks().filter(|gate| is_silent(index, gate)).collect();
    if silent.is_empty() {
        return;
    }
    let facts = index.cluster.facts();
    let short = short_workloads(index);
    let mut reported: HashSet<_> = forecast.rows().map(WorkloadForecast::workload).collect();
    let node = forecast.nodes.first().map(|cost| cost.name.clone()).unwrap_or_default();
    for &gate in &silent {
        let covers =
            |each: &Short| facts.webhook_covers(gate, &each.name.namespace, &each.controller.pod_labels);
        let answers = |gate: &AdmissionWebhook, each: &Short| {
            facts.is_backend_of(gate, &each.name.namespace, &each.controller.pod_labels)
        };
        let own = short.iter().find(|each| answers(gate, each));
        // One workload may answer for several webhooks, of which one is enough to keep it out.
        let circle = own.and_then(|own| {
            let keeps_it_out = |gate: &&&AdmissionWebhook| {
                answers(gate, own)
                    && facts.webhook_covers(gate, &own.name.namespace, &own.controller.pod_labels)
                        == Some(true)
            };
            Some((own, &silent.iter().find(keeps_it_out)?.name))
        });
        let what = NeedKind::Webhook { name: &gate.name };
        let outcome = if circle.is_some() { Outcome::Stranded } else { Outcome::Unknown };
        if let Some(own) = own.filter(|own| forecast.platform.iter().all(|row| row.name != own.name)) {
            let gap = Downtime { node: node.clone(), outcome, seconds: None, remaining_seconds: None };
            forecast.platform.push(PlatformDowntime {
                role: PlatformRole::Webhook,
                name: own.name.clone(),
                gap,
            });
        }
        for each in short.iter().filter(|each| covers(each) != Some(false)) {
            if !reported.insert(each.name.clone()) {
                continue;
            }
            let is_the_webhook = own.is_some_and(|own| own.name == each.name);
            let cause = match circle {
                Some((own, name)) if is_the_webhook => {
                    Cause::Circle { path: format!("{0} → webhook {name} → {0}", own.name.path()) }
                }
                _ => Cause::Waits {
                    code: what.code(),
                    need: what.to_string(),
                    state: "which has no Ready Pod".into(),
                },
            };
            let remedy = match circle {
                Some((_, name)) => Remedy::OpenWebhook { name: name.clone() },
                None => Remedy::MendFirst { what: what.to_string() },
            };
            let mut fate = PodForecast::untimed(
                if covers(each).is_some() { outcome } else { Outcome::Unknown },
                cause,
                remedy,
            );
            fate.waits_for.extend(own.map(|own| own.name.clone()));
            let behind = circle.filter(|_| !is_the_webhook).map(|(own, _)| own.name.clone());
            let row = row(each, &node, fate, behind);
            if namespace.is_empty() || row.namespace == namespace {
                forecast.workloads.push(row);
            } else if is_the_webhook {
                forecast.elsewhere.push(row);
            }
        }
    }
}

fn is_silent(index: &ClusterIndex, gate: &AdmissionWebhook) -> bool {
    let facts = index.cluster.facts();
    let Some(named) = &gate.client_config.service else { return false };
    let Some(service) = facts.services.get(&named.namespace, &named.name) else { return false };
    let mut pods = index.cluster.all_pods().filter(|pod| pod.is_serving());
    !service.selector.is_empty() && !pods.any(|pod| facts.is_backend_of(gate, pod.namespace(), pod.labels()))
}

fn short_workloads<'a>(index: &ClusterIndex<'a>) -> Vec<Short<'a>> {
    let cluster = index.cluster;
    // How many Pods each has, and how many of those are Ready.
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
            short.push(Short { name, controller, ready });
        }
    }
    short
}

fn row(short: &Short, node: &str, fate: PodForecast, behind: Option<WorkloadName>) -> WorkloadForecast {
    let WorkloadName { kind, namespace, name } = short.name.clone();
    WorkloadForecast {
        kind,
        namespace,
        name,
        node: node.into(),
        replicas: Some(short.controller.replicas),
        ready_replicas: short.ready,
        serving: short.ready > 0,
        worst_pod: fate,
        root_cause: behind,
        remaining_seconds: None,
        pods: Vec::new(),
    }
}
