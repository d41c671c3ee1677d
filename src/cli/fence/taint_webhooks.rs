//! Warns of the admission webhooks that could refuse the fencer's taint.

use std::collections::{BTreeMap, BTreeSet};

use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_model::text::{few, quoted};
use outlive_recover::fence::status::overview::FencerOverview;

const KINDS: [ObjectKind; 3] =
    [ObjectKind::MutatingWebhookConfiguration, ObjectKind::ValidatingWebhookConfiguration, ObjectKind::Node];

/// The command reads with its user's permissions, so the fencer's ServiceAccount needs none for this.
pub async fn warnings(api: &Api, overview: &FencerOverview) -> Vec<String> {
    let cluster = match read(api).await {
        Ok(cluster) => cluster,
        Err(error) => {
            return vec![format!("outlive could not check whether a webhook can refuse the taint: {error}")];
        }
    };
    let reports = overview.nodes();
    let mut nodes_by_webhook: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for node in &cluster.nodes {
        if reports.get(node.name()).is_some_and(|report| report.has_a_device()) {
            for webhook in cluster.facts().webhooks_on_taint(&node.metadata.labels) {
                nodes_by_webhook.entry(&webhook.name).or_default().insert(node.name());
            }
        }
    }
    let warning = |(webhook, nodes): (&str, BTreeSet<&str>)| {
        format!(
            "the webhook {} fails closed on updates of Nodes. While it is down, the fencer cannot release {}. Give it \
             failurePolicy: Ignore, or take Nodes out of its rules.",
            quoted(webhook),
            few(&Vec::from_iter(nodes))
        )
    };
    nodes_by_webhook.into_iter().map(warning).collect()
}

async fn read(api: &Api) -> Result<Cluster, ApiError> {
    let mut cluster = Cluster::default();
    for kind in KINDS {
        api.list(&Query::all(kind), |json: &str| cluster.add(kind, json)).await?;
    }
    Ok(cluster)
}
