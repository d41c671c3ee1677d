//! Holds what is known of the installed webhook, and names what was not checked.

use outlive_model::cluster::Cluster;
use outlive_model::facts::WEBHOOK;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum WebhookCheck {
    /// No dry run was sent, for example because the cluster comes from a dump.
    #[default]
    NotProbed,
    /// The dry run gave no answer, for this reason.
    Inconclusive(String),
    Probed {
        /// `outlive status` would print these sentences.
        problems: Vec<String>,
        /// Only a Pod passes through the mutating webhook, and the dry run was a ConfigMap.
        skipped_mutation: bool,
    },
}

impl WebhookCheck {
    pub(super) fn problems(&self, cluster: &Cluster) -> Vec<String> {
        match self {
            WebhookCheck::Probed { problems, .. } => problems.clone(),
            WebhookCheck::NotProbed | WebhookCheck::Inconclusive(_) => {
                Vec::from_iter(problem_without_a_probe(cluster))
            }
        }
    }

    pub(super) fn note(&self) -> Option<String> {
        match self {
            WebhookCheck::NotProbed => None,
            WebhookCheck::Inconclusive(cause) => {
                Some(format!("only the Pods of the webhook were checked: {cause}"))
            }
            WebhookCheck::Probed { skipped_mutation, .. } => skipped_mutation.then(|| {
                "not checked: whether the webhook tunes a new Pod. To check that, run outlive doctor as a user \
                 who may create Pods"
                    .into()
            }),
        }
    }
}

/// Returns what the cluster's objects alone show to be wrong with the webhook.
fn problem_without_a_probe(cluster: &Cluster) -> Option<String> {
    let home = cluster.facts().webhook_namespace()?;
    let Some(service) = cluster.facts().services.get(home, WEBHOOK) else {
        return Some(format!("there is no Service {WEBHOOK} in {home}"));
    };
    let has_a_replica = cluster
        .all_pods()
        .any(|pod| pod.namespace() == home && pod.is_serving() && service.selects(pod.labels()));
    (!has_a_replica).then(|| format!("no replica is ready; see: kubectl get pods -n {home}"))
}
