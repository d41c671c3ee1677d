//! Finds the fail-closed webhooks that must answer before a Pod is created, or gets a node.

use outlive_model::cluster::Pod;
use outlive_model::facts::{AdmissionWebhook, ApiRequest};

use super::GraphBuilder;
use crate::dependencies::{Need, NeedKind, PlatformRole};

impl<'a> GraphBuilder<'a, '_> {
    pub(super) fn find_webhooks(&mut self) {
        let facts = self.cluster.facts();
        self.creation_webhooks =
            facts.fail_closed_webhooks().filter_map(|each| self.with_provider(each)).collect();
        self.binding_webhooks =
            facts.webhooks_on(ApiRequest::PodBinding).filter_map(|each| self.with_provider(each)).collect();
    }

    /// Returns `None` for a webhook that runs outside the cluster.
    fn with_provider(&mut self, webhook: &'a AdmissionWebhook) -> Option<(&'a AdmissionWebhook, usize)> {
        let provider = match &webhook.client_config.service {
            Some(service) => self.service(&service.namespace, &service.name)?,
            None => self.at(webhook.client_config.url.split('/').nth(2)?)?,
        };
        Some((webhook, self.with_role(PlatformRole::Webhook, provider)))
    }

    pub(super) fn find_covering_webhooks(&mut self, id: usize, pod: &Pod) {
        let facts = self.cluster.facts();
        let mut add = |provider, kind, covers: Option<bool>| {
            if covers != Some(false) {
                let need = Need { provider, kind, is_certain: covers.is_some() };
                self.graph.needs.entry(id).or_default().push(need);
            }
        };
        for &(webhook, provider) in &self.creation_webhooks {
            let covers = facts.webhook_covers(webhook, pod.namespace(), pod.labels());
            add(provider, NeedKind::Webhook { name: &webhook.name }, covers);
        }
        for &(webhook, provider) in &self.binding_webhooks {
            let covers = facts.webhook_covers_binding(webhook, pod.namespace());
            add(provider, NeedKind::BindingWebhook { name: &webhook.name }, covers);
        }
    }
}
