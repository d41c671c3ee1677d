//! Holds what `outlive status` read of an installation, and chooses the dry runs to send to it.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use outlive_model::ObjectKind;
use outlive_model::facts::{Installation, ModeSetting, NamespaceMode};
use outlive_model::object::meta::{Meta, MetaOnly};
use outlive_model::object::selector::LabelSelector;
use outlive_model::object::{List, fields};
use serde_json::Value;

use super::replicas::WebhookReplicas;
use crate::admission::OptIn;
use crate::admission::probe::{self, WebhookEcho};
use crate::policy::Policies;
use crate::rewrite::mark::RewriteMark;

/// Another admission rule may refuse the probe in one namespace, but rarely in several.
const NAMESPACES_TRIED: usize = 5;

#[derive(Default)]
pub struct ObservedInstallation {
    /// outlive is installed in this namespace.
    pub home: String,
    pub mutating: ReadResult<Registration>,
    pub validating: ReadResult<Registration>,
    pub policies: Policies,
    /// This says why the policies could not be read.
    pub policies_unread: Option<String>,
    pub namespaces: Vec<MetaOnly>,
    pub webhook_deployment: ReadResult<Value>,
    pub rewriter_deployment: ReadResult<Value>,
    pub waiting: ReadResult<PodsAwaitingRewrite>,
    pub replicas: ReadResult<WebhookReplicas>,
    /// This is the last probe that was sent, with its result.
    pub probe: Option<(DryRunProbe, ProbeResult)>,
}

#[derive(Default)]
pub enum ReadResult<T> {
    Found(T),
    #[default]
    Absent,
    Failed(String),
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum RegistrationKind {
    Mutating,
    Validating,
}

fields! {
    pub struct Registration {
        pub metadata: Meta,
        pub webhooks: List<Webhook>,
    }

    pub struct Webhook {
        pub name: String,
        pub client_config: ClientConfig,
        pub namespace_selector: LabelSelector,
    }

    pub struct ClientConfig {
        pub ca_bundle: String,
    }
}

#[derive(Debug)]
pub struct OptedInNamespace {
    pub name: String,
    pub opt_in: OptIn,
    /// The registration excludes the namespace, whatever its label says.
    pub excluded: bool,
    /// The namespace has no label, so it has the installation's default mode.
    pub by_default: bool,
    /// The webhook never sees the namespace, but its label lets `tune` and the monitor tune its running Pods.
    pub only_tuned: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DryRunProbe {
    pub kind: ObjectKind,
    pub namespace: String,
}

pub enum ProbeResult {
    Answered(WebhookEcho),
    /// The API server admitted the probe, so it did not reach the validating webhook, which denies every probe.
    Admitted,
    /// The API server could not call the webhook, and fails closed.
    CallFailed(String),
    /// Something else refused the probe before it reached the webhook.
    Blocked(String),
}

/// This counts the Pods that wait for the rewriter, and names the one that has waited longest.
#[derive(Debug, Clone, PartialEq)]
pub struct PodsAwaitingRewrite {
    pub pods: usize,
    pub namespace: String,
    pub name: String,
    pub waited: SignedDuration,
}

impl ObservedInstallation {
    /// Returns `None` if the mutating registration was not read.
    pub fn installation(&self) -> Option<Installation> {
        let ReadResult::Found(registration) = &self.mutating else { return None };
        let selector = registration.webhooks.first().map(|pods| pods.namespace_selector.clone());
        Some(Installation::new(&registration.metadata, Some(self.home.clone()), selector.unwrap_or_default()))
    }

    pub fn opted_in(&self) -> Vec<OptedInNamespace> {
        let installation = self.installation().unwrap_or_default();
        let mut opted_in = Vec::new();
        for Meta { name, labels, .. } in self.live_namespaces() {
            let setting = installation.mode_setting(name, labels);
            let Some(opt_in) = OptIn::with_setting(setting, labels) else { continue };
            let excluded = !installation.selects(name, labels);
            opted_in.push(OptedInNamespace {
                name: name.clone(),
                by_default: matches!(setting, ModeSetting::Default(_)),
                only_tuned: excluded
                    && opt_in.mode == NamespaceMode::Enforce
                    && !installation.excludes(name, labels),
                opt_in,
                excluded,
            });
        }
        opted_in
    }

    /// Returns the namespaces that their label takes out.
    pub fn ignored(&self) -> Vec<String> {
        let is_ignored =
            |meta: &&Meta| ModeSetting::of(&meta.name, &meta.labels, None) == ModeSetting::Ignored;
        self.live_namespaces().filter(is_ignored).map(|meta| meta.name.clone()).collect()
    }

    fn live_namespaces(&self) -> impl Iterator<Item = &Meta> {
        self.namespaces.iter().map(|namespace| &namespace.metadata).filter(|meta| !meta.is_terminating())
    }

    /// Returns at least one dry run. The caller tries them in order, until one is not blocked.
    pub fn probes(&self) -> Vec<DryRunProbe> {
        let checked = self.opted_in().into_iter().filter(|each| !each.excluded).take(NAMESPACES_TRIED);
        let mut probes: Vec<_> =
            checked.map(|each| DryRunProbe { kind: ObjectKind::Pod, namespace: each.name }).collect();
        if probes.is_empty() {
            probes.push(DryRunProbe { kind: ObjectKind::ConfigMap, namespace: self.home.clone() });
        }
        probes
    }
}

impl DryRunProbe {
    pub fn object(&self) -> Value {
        if self.kind == ObjectKind::Pod { probe::pod() } else { probe::config_map() }
    }
}

impl fmt::Display for DryRunProbe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a {} in {}", self.kind, self.namespace)
    }
}

impl ProbeResult {
    pub fn of_refusal(message: String) -> ProbeResult {
        if let Some(echo) = WebhookEcho::in_denial(&message) {
            ProbeResult::Answered(echo)
        } else if message.contains("failed calling webhook") && message.contains("outlive.dev") {
            ProbeResult::CallFailed(message)
        } else {
            ProbeResult::Blocked(message)
        }
    }
}

impl PodsAwaitingRewrite {
    pub fn among(pods: &[Value], now: Timestamp) -> Option<PodsAwaitingRewrite> {
        let mut waiting = Vec::new();
        for pod in pods {
            let meta = &pod["metadata"];
            if RewriteMark::of(pod).is_some() && meta["deletionTimestamp"].is_null() {
                let text = |key: &str| meta[key].as_str().unwrap_or_default();
                let since: Timestamp = text("creationTimestamp").parse().unwrap_or(now);
                waiting.push((since, text("namespace"), text("name")));
            }
        }
        let &(since, namespace, name) = waiting.iter().min()?;
        let waited = now.duration_since(since);
        Some(PodsAwaitingRewrite {
            pods: waiting.len(),
            namespace: namespace.into(),
            name: name.into(),
            waited,
        })
    }
}
