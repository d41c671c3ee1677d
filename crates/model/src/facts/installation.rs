//! Reads what outlive's own installation says about namespaces: the default mode, and which ones it leaves out.

use super::fail_closed_webhook::WebhookConfigurationJson;
use super::namespace_mode::{ModeSetting, NamespaceMode};
use crate::object::meta::{Labels, Meta};
use crate::object::selector::LabelSelector;

/// The webhook's Deployment and both of its webhook configurations have this name.
pub const WEBHOOK: &str = "outlive";
/// The chart writes its value `defaultMode` into this annotation.
const DEFAULT_MODE_ANNOTATION: &str = "outlive.dev/default-mode";
/// The chart lists the namespaces of the fencer and the watchdog in this annotation, with commas between them.
const ADD_ON_NAMESPACES_ANNOTATION: &str = "outlive.dev/add-on-namespaces";

/// What outlive's MutatingWebhookConfiguration says. The chart writes `excludedNamespaces` into its selector.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Installation {
    /// The webhook runs in this namespace.
    pub home: Option<String>,
    pub default_mode: Option<NamespaceMode>,
    add_on_namespaces: Vec<String>,
    namespaces: LabelSelector,
}

impl Installation {
    /// Returns `None` for another program's configuration.
    pub fn of(mutating: &WebhookConfigurationJson) -> Option<Installation> {
        if mutating.metadata.name != WEBHOOK {
            return None;
        }
        let webhook = mutating.webhooks.first()?;
        let home = webhook.client_config.service.as_ref().map(|service| service.namespace.clone());
        Some(Installation::new(&mutating.metadata, home, webhook.namespace_selector.clone()))
    }

    /// `mutating` is the configuration's metadata, and `namespaces` is the selector of its first webhook.
    pub fn new(mutating: &Meta, home: Option<String>, namespaces: LabelSelector) -> Installation {
        let add_ons = mutating.annotations.get(ADD_ON_NAMESPACES_ANNOTATION).unwrap_or_default();
        Installation {
            home,
            default_mode: mutating
                .annotations
                .get(DEFAULT_MODE_ANNOTATION)
                .and_then(|mode| mode.parse().ok()),
            add_on_namespaces: add_ons.split_terminator(',').map(String::from).collect(),
            namespaces,
        }
    }

    /// The default mode applies only to a namespace that the API server sends to the webhook.
    pub fn mode_setting<'a>(&self, namespace: &str, labels: &'a Labels) -> ModeSetting<'a> {
        let default = if self.selects(namespace, labels) { self.default_mode } else { None };
        ModeSetting::of(namespace, labels, default)
    }

    /// Returns whether the API server sends the namespace's requests to the webhook.
    pub fn selects(&self, namespace: &str, labels: &Labels) -> bool {
        self.namespaces.matches_namespace(namespace, Some(labels)) != Some(false)
    }

    /// Returns whether the user has excluded a namespace that has a mode.
    pub fn excludes(&self, namespace: &str, labels: &Labels) -> bool {
        !self.always_leaves_out(namespace) && !self.selects(namespace, labels)
    }

    /// Returns whether the user has excluded the namespace, whatever label it gets.
    pub fn excludes_by_name(&self, namespace: &str) -> bool {
        !self.always_leaves_out(namespace)
            && self.namespaces.matches_namespace(namespace, None) == Some(false)
    }

    /// Every installation leaves out `kube-system` and outlive's own namespaces, so that their Pods start without the
    /// webhook. The user did not choose that, so there the label decides whether running Pods are tuned.
    fn always_leaves_out(&self, namespace: &str) -> bool {
        namespace == "kube-system"
            || self.home.as_deref() == Some(namespace)
            || self.add_on_namespaces.iter().any(|name| name == namespace)
    }
}
