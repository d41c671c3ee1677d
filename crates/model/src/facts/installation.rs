//! Reads which namespaces outlive's own installation excludes, whatever their labels say.

use super::fail_closed_webhook::WebhookConfigurationJson;
use crate::object::meta::Labels;
use crate::object::selector::LabelSelector;

/// The webhook's Deployment and both of its webhook configurations have this name.
pub const WEBHOOK: &str = "outlive";

/// What outlive's MutatingWebhookConfiguration says. The chart writes `excludedNamespaces` into its selector.
#[derive(Debug, Clone, PartialEq)]
pub struct Installation {
    /// The webhook runs in this namespace.
    pub home: Option<String>,
    namespaces: LabelSelector,
}

impl Installation {
    /// Returns `None` for another program's configuration.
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

    /// Every installation leaves out `kube-system` and outlive's own namespace, so that their Pods start without the
    /// webhook. The user did not choose that, so in those two namespaces the label decides.
    pub fn excludes(&self, namespace: &str, labels: &Labels) -> bool {
        let is_always_left_out = namespace == "kube-system" || self.home.as_deref() == Some(namespace);
        !is_always_left_out && self.namespaces.matches_namespace(namespace, Some(labels)) == Some(false)
    }
}
