//! Where outlive's own installation lets it act, whatever a namespace's label says.

use super::fail_closed_webhook::WebhookConfigurationJson;
use crate::object::meta::Labels;
use crate::object::selector::LabelSelector;

/// The name of the webhook's Deployment, and of both its registrations.
pub const WEBHOOK: &str = "outlive";

/// What the mutating registration says. The chart writes `excludedNamespaces` into its selector.
#[derive(Debug, Clone, PartialEq)]
pub struct Installation {
    /// The namespace that the webhook runs in.
    pub home: Option<String>,
    namespaces: LabelSelector,
}

impl Installation {
    /// `None` for another program's registration.
    pub fn of(mutating: &WebhookConfigurationJson) -> Option<Installation> {
        if mutating.metadata.name != WEBHOOK {
            return None;
        }
        let webhook = mutating.webhooks.first()?;
        Some(Installation {
            home: webhook.client_config.service.as_ref().map(|service| service.namespace.clone()),
            namespaces: webhook.namespace_selector.clone(),
        })
    }

    /// Every registration leaves out `kube-system` and outlive's own namespace, so that their Pods start without the
    /// webhook. That is no choice of the operator's, so there the label decides.
    pub fn excludes(&self, namespace: &str, labels: &Labels) -> bool {
        let is_always_left_out = namespace == "kube-system" || self.home.as_deref() == Some(namespace);
        !is_always_left_out && self.namespaces.matches_namespace(namespace, Some(labels)) == Some(false)
    }
}
