//! Names the admission webhooks that decide on a drain's evictions.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::facts::AdmissionWebhook;
use outlive_model::text::{few, quoted};
use outlive_model::vendors;

use super::{DrainObstacle, DrainObstacleKind};
use crate::forecast::pod::AffectedPod;
use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Policy engines watch every eviction and refuse hardly any, and a refused eviction loses nothing. So a webhook that
/// can answer gets a warning, and is no obstacle.
#[derive(Default)]
pub struct WebhookEffects {
    pub obstacles: Vec<DrainObstacle>,
    pub warnings: Vec<String>,
}

struct AskedWebhook<'a> {
    webhook: &'a AdmissionWebhook,
    is_certain: bool,
    workloads: BTreeSet<String>,
}

pub fn effects(index: &ClusterIndex, outage: &Outage, evicted: &[AffectedPod]) -> WebhookEffects {
    let mut asked = BTreeMap::new();
    for affected in evicted {
        let pod = index.pod(affected.pod);
        for (webhook, is_certain) in index.cluster.facts().webhooks_on_eviction(pod.namespace(), pod.labels())
        {
            let entry = asked.entry(&webhook.name).or_insert_with(|| AskedWebhook {
                webhook,
                is_certain,
                workloads: BTreeSet::new(),
            });
            entry.is_certain |= is_certain;
            entry.workloads.insert(index.name_of(affected.pod).path());
        }
    }
    let mut effects = WebhookEffects::default();
    for AskedWebhook { webhook, is_certain, workloads } in asked.into_values() {
        let (name, workloads) = (quoted(&webhook.name), few(&Vec::from_iter(workloads)));
        if webhook.fails_closed() && would_be_down(index, outage, webhook) {
            let (kind, must) = if is_certain {
                (DrainObstacleKind::Blocks, "must")
            } else {
                (DrainObstacleKind::Unknown, "may have to")
            };
            let text = format!(
                "the webhook {name} {must} allow the eviction of {workloads}, but none of its Pods would keep running"
            );
            effects.obstacles.push(DrainObstacle { kind, text });
        } else if !vendors::has_eviction_webhook(&webhook.name) {
            // The forecast knows what a vendor's own webhook does, so only another webhook needs a warning.
            effects.warnings.push(format!(
                "the webhook {name} may refuse or delay the eviction of {workloads}, and outlive cannot ask it"
            ));
        }
    }
    effects
}

/// A webhook at a URL, or behind a Service whose Pods are unknown, is assumed to answer.
fn would_be_down(index: &ClusterIndex, outage: &Outage, webhook: &AdmissionWebhook) -> bool {
    let facts = index.cluster.facts();
    let Some(named) = &webhook.client_config.service else { return false };
    if facts.services.get(&named.namespace, &named.name).is_none_or(|service| service.selector.is_empty()) {
        return false;
    }
    let mut pods = index.cluster.all_pods().enumerate();
    !pods.any(|(id, pod)| {
        outage.serves(index, id) && facts.is_backend_of(webhook, pod.namespace(), pod.labels())
    })
}
