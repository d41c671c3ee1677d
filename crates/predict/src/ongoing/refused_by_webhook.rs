//! Finds workloads that lack Pods because a fail-closed webhook is down, so that no new Pod can be created.
//!
//! This happens after a release, and after the node's return, because both remove the old Pods.

use std::collections::HashSet;

use outlive_model::facts::AdmissionWebhook;

use crate::dependencies::{NeedKind, PlatformRole};
use crate::forecast::cause::Cause;
use crate::forecast::downtime::{Downtime, PlatformDowntime};
use crate::forecast::pod::{Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::ongoing::short_workloads::{ShortWorkload, row, short_workloads};

/// Adds a row for each such workload. A `namespace` that is not empty limits the rows.
pub fn add(index: &ClusterIndex, forecast: &mut Forecast, namespace: &str) {
    let down: Vec<_> = index
        .cluster
        .facts()
        .fail_closed_webhooks()
        .filter(|webhook| has_no_ready_pod(index, webhook))
        .collect();
    if down.is_empty() {
        return;
    }
    let facts = index.cluster.facts();
    let short = short_workloads(index);
    let mut reported: HashSet<_> = forecast.rows().map(WorkloadForecast::workload).collect();
    let node = forecast.nodes.first().map(|impact| impact.name.clone()).unwrap_or_default();
    for &webhook in &down {
        let covers = |each: &ShortWorkload| {
            facts.webhook_covers(webhook, &each.name.namespace, &each.controller.pod_labels)
        };
        let answers = |webhook: &AdmissionWebhook, each: &ShortWorkload| {
            facts.is_backend_of(webhook, &each.name.namespace, &each.controller.pod_labels)
        };
        let own = short.iter().find(|each| answers(webhook, each));
        // One workload may serve several webhooks, and any one of them is enough to block the workload's own Pods.
        let cycle = own.and_then(|own| {
            let keeps_it_out = |webhook: &&&AdmissionWebhook| {
                answers(webhook, own)
                    && facts.webhook_covers(webhook, &own.name.namespace, &own.controller.pod_labels)
                        == Some(true)
            };
            Some((own, &down.iter().find(keeps_it_out)?.name))
        });
        let need = NeedKind::Webhook { name: &webhook.name };
        let outcome = if cycle.is_some() { Outcome::Stranded } else { Outcome::Unknown };
        if let Some(own) = own.filter(|own| forecast.platform.iter().all(|row| row.name != own.name)) {
            let downtime = Downtime { node: node.clone(), outcome, seconds: None, remaining_seconds: None };
            forecast.platform.push(PlatformDowntime {
                role: PlatformRole::Webhook,
                name: own.name.clone(),
                accepted: own.is_accepted,
                downtime,
            });
        }
        for each in short.iter().filter(|each| covers(each) != Some(false)) {
            if !reported.insert(each.name.clone()) {
                continue;
            }
            let is_the_webhook = own.is_some_and(|own| own.name == each.name);
            let cause = match cycle {
                Some((own, name)) if is_the_webhook => {
                    Cause::Cycle { path: format!("{0} → webhook {name} → {0}", own.name.path()) }
                }
                _ => need.cause("which has no Ready Pod".into()),
            };
            let remedy = match cycle {
                Some((_, name)) => Remedy::UnblockWebhook { name: name.clone() },
                None => Remedy::RepairFirst { what: need.to_string() },
            };
            let mut pod_forecast = PodForecast::untimed(
                if covers(each).is_some() { outcome } else { Outcome::Unknown },
                cause,
                remedy,
            );
            pod_forecast.waits_for.extend(own.map(|own| own.name.clone()));
            let root_cause = if is_the_webhook { None } else { cycle.map(|(own, _)| own.name.clone()) };
            let row = row(each, &node, pod_forecast, root_cause);
            if namespace.is_empty() || row.namespace == namespace {
                forecast.workloads.push(row);
            } else if is_the_webhook {
                forecast.elsewhere.push(row);
            }
        }
    }
}

fn has_no_ready_pod(index: &ClusterIndex, webhook: &AdmissionWebhook) -> bool {
    let facts = index.cluster.facts();
    let Some(named) = &webhook.client_config.service else { return false };
    let Some(service) = facts.services.get(&named.namespace, &named.name) else { return false };
    let mut pods = index.cluster.all_pods().filter(|pod| pod.is_serving());
    !service.selector.is_empty()
        && !pods.any(|pod| facts.is_backend_of(webhook, pod.namespace(), pod.labels()))
}
