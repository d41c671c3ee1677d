//! Finds the admission webhooks that must answer before a Pod can move to another node.

use serde_json::Value;
use strum::VariantArray;

use super::Facts;
use crate::object::meta::{Labels, Meta};
use crate::object::node::KUBELET_LEASES;
use crate::object::selector::LabelSelector;
use crate::object::{List, Present, fields};

/// The controller manager waits this long for the renewal of its Lease. A webhook's default timeout is longer.
const RENEWAL_SECONDS: i64 = 5;

fields! {
    /// A MutatingWebhookConfiguration or a ValidatingWebhookConfiguration.
    pub struct WebhookConfigurationJson {
        pub metadata: Meta,
        pub webhooks: List<AdmissionWebhook>,
    }

    pub struct AdmissionWebhook {
        pub name: String,
        pub failure_policy: String,
        /// In a file, the timeout may be a variable and not a number.
        pub timeout_seconds: Value,
        pub client_config: WebhookClientConfigJson,
        pub rules: List<WebhookRuleJson>,
        pub namespace_selector: LabelSelector,
        pub object_selector: LabelSelector,
        pub match_conditions: List<Present>,
    }

    pub struct WebhookClientConfigJson {
        pub url: String,
        pub service: Option<WebhookServiceJson>,
    }

    pub struct WebhookServiceJson {
        pub namespace: String,
        pub name: String,
    }

    pub struct WebhookRuleJson {
        pub operations: List<String>,
        pub api_groups: List<String>,
        pub api_versions: List<String>,
        pub resources: List<String>,
        pub scope: String,
    }
}

/// A Pod moves to another node only if the API server admits these requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum ApiRequest {
    /// The controller manager renews its lead, or a kubelet sends a heartbeat.
    LeaseRenewal,
    /// The node controller marks a silent node.
    NodeStatusUpdate,
    /// The node controller or a release taints a node.
    NodeUpdate,
    /// Taint eviction records its reason in a Pod's status, and then deletes the Pod.
    PodDeletion,
    /// A drain asks for a Pod's eviction.
    PodEviction,
    PodCreation,
    /// The scheduler gives a Pod its node.
    PodBinding,
}

impl ApiRequest {
    /// Returns the operation, the resource and the subresource of each call that the request takes.
    fn calls(self) -> &'static [(&'static str, &'static str, &'static str)] {
        match self {
            ApiRequest::LeaseRenewal => &[("UPDATE", "leases", "")],
            ApiRequest::NodeStatusUpdate => &[("UPDATE", "nodes", "status")],
            ApiRequest::NodeUpdate => &[("UPDATE", "nodes", "")],
            ApiRequest::PodDeletion => &[("UPDATE", "pods", "status"), ("DELETE", "pods", "")],
            ApiRequest::PodEviction => &[("CREATE", "pods", "eviction")],
            ApiRequest::PodCreation => &[("CREATE", "pods", "")],
            ApiRequest::PodBinding => &[("CREATE", "pods", "binding")],
        }
    }

    pub fn is_about_a_node(self) -> bool {
        matches!(self, ApiRequest::NodeStatusUpdate | ApiRequest::NodeUpdate)
    }
}

impl WebhookConfigurationJson {
    /// Returns the webhooks that can block any of the requests that move a Pod.
    pub fn blocking_webhooks(&self) -> Vec<AdmissionWebhook> {
        let can_block =
            |hook: &&AdmissionWebhook| ApiRequest::VARIANTS.iter().any(|&request| hook.can_block(request));
        self.webhooks.iter().filter(can_block).cloned().collect()
    }
}

impl WebhookRuleJson {
    fn matches(&self, request: ApiRequest) -> bool {
        let lists = |list: &List<String>, wanted| list.has("*") || list.has(wanted);
        let group = if request == ApiRequest::LeaseRenewal { "coordination.k8s.io" } else { "" };
        let other_scope = if request.is_about_a_node() { "Namespaced" } else { "Cluster" };
        let matches_call = |&(operation, resource, subresource): &(&'static str, &str, &str)| {
            // A plain `*` matches every resource, and none of the subresources.
            let matches_resource = |listed: &String| {
                let (first, second) = listed.split_once('/').unwrap_or((listed, ""));
                (first == "*" || first == resource) && (second == "*" || second == subresource)
            };
            lists(&self.operations, operation) && self.resources.iter().any(matches_resource)
        };
        lists(&self.api_groups, group)
            && lists(&self.api_versions, "v1")
            && self.scope != other_scope
            && request.calls().iter().any(matches_call)
    }
}

/// Each answer about a webhook is `None` if a match condition decides, or labels that are not known.
impl Facts {
    /// Returns the webhooks that can block this request. Their selectors may still leave an object out.
    pub fn webhooks_on(&self, request: ApiRequest) -> impl Iterator<Item = &AdmissionWebhook> {
        let all = self.fail_closed_webhooks.within("").flat_map(|(_, webhooks)| webhooks);
        all.filter(move |webhook| webhook.can_block(request))
    }

    /// Returns whether the webhook is called when the scheduler gives a node to a Pod of this namespace. The object
    /// selector sees the Binding, which has none of the Pod's labels.
    pub fn webhook_covers_binding(&self, webhook: &AdmissionWebhook, namespace: &str) -> Option<bool> {
        self.webhook_covers(webhook, namespace, &Labels::default())
    }

    /// Returns whether the cluster stops replacing Pods while this webhook on Leases is down.
    pub fn webhook_blocks_leases(&self, webhook: &AdmissionWebhook) -> Option<bool> {
        let covers = |namespace| self.webhook_covers(webhook, namespace, &Labels::default());
        match (covers("kube-system"), webhook.fails_closed()) {
            (Some(true), true) => Some(true),
            (Some(false), false) => Some(false),
            (Some(false), true) if covers(KUBELET_LEASES) == Some(false) => Some(false),
            // A call to a dead node may fail at once or only at the timeout. A kubelet whose Lease is refused still
            // reports its status now and then.
            _ => None,
        }
    }

    /// Returns the webhooks that are asked, or may be asked, before a drain evicts this Pod. Such a webhook may refuse
    /// on purpose, whatever its failure policy. The flag is true if the webhook is certain to be asked.
    pub fn webhooks_on_eviction(&self, namespace: &str, pod: &Labels) -> Vec<(&AdmissionWebhook, bool)> {
        let mut asked = Vec::new();
        for webhook in self.webhooks_on(ApiRequest::PodEviction) {
            // The object selector sees the Eviction, which has the Pod's labels only if the client copies them.
            let without_labels = self.webhook_covers(webhook, namespace, &Labels::default());
            if without_labels != Some(false) || self.webhook_covers(webhook, namespace, pod) != Some(false) {
                asked.push((webhook, without_labels == Some(true)));
            }
        }
        asked
    }

    /// Returns the fail-closed webhooks that refuse a taint on a node with these labels while they are down, or may.
    pub fn webhooks_on_taint(&self, node: &Labels) -> Vec<&AdmissionWebhook> {
        let on_nodes = self.webhooks_on(ApiRequest::NodeUpdate);
        on_nodes.filter(|webhook| webhook.covers_node(node) != Some(false)).collect()
    }
}

impl AdmissionWebhook {
    /// Failing closed is the default.
    pub fn fails_closed(&self) -> bool {
        self.failure_policy != "Ignore"
    }

    /// Returns whether the webhook's rules match the request, and the webhook can make it fail.
    pub fn can_block(&self, request: ApiRequest) -> bool {
        let outlasts_a_renewal =
            self.timeout_seconds.as_i64().is_none_or(|seconds| seconds >= RENEWAL_SECONDS);
        let can_refuse = self.fails_closed()
            || request == ApiRequest::PodEviction
            || (request == ApiRequest::LeaseRenewal && outlasts_a_renewal);
        can_refuse && self.rules.iter().any(|rule| rule.matches(request))
    }

    /// Works like [`Self::covers`] for a Node, to which no namespace selector applies.
    pub fn covers_node(&self, node: &Labels) -> Option<bool> {
        if !self.object_selector.matches(node) {
            return Some(false);
        }
        self.match_conditions.is_empty().then_some(true)
    }

    /// Returns whether the webhook is called for such a Pod. Returns `None` if a match condition or unknown labels
    /// decide.
    pub fn covers(&self, namespace: &str, namespace_labels: Option<&Labels>, pod: &Labels) -> Option<bool> {
        let by_namespace = self.namespace_selector.matches_namespace(namespace, namespace_labels);
        if by_namespace == Some(false) || !self.object_selector.matches(pod) {
            return Some(false);
        }
        if self.match_conditions.is_empty() { by_namespace } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::json;

    /// Returns `None` for a webhook that does not fail closed on new Pods.
    fn covers_a_pod_in_shop(rule: &str, rest: &str) -> Option<Option<bool>> {
        let mut hook = json(&format!("{{rules: [{{{rule}}}], {rest}}}"));
        let usual = json("{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}");
        for (key, value) in usual.as_object().unwrap() {
            hook["rules"][0].as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        let registration: WebhookConfigurationJson =
            serde_json::from_value(serde_json::json!({"webhooks": [hook]})).unwrap();
        Some(registration.webhooks.first().filter(|hook| hook.can_block(ApiRequest::PodCreation))?.covers(
            "shop",
            None,
            &Labels::from_iter([("app", "web")]),
        ))
    }

    #[test]
    fn only_a_webhook_that_fails_closed_on_new_pods_is_kept() {
        for rule in ["", "resources: ['*']", "resources: ['*/*']", "operations: ['*']", "scope: Namespaced"] {
            assert_eq!(covers_a_pod_in_shop(rule, ""), Some(Some(true)), "{rule}");
        }
        for rule in ["resources: [pods/exec]", "operations: [UPDATE]", "apiGroups: [apps]", "scope: Cluster"]
        {
            assert_eq!(covers_a_pod_in_shop(rule, ""), None, "{rule}");
        }
        assert_eq!(covers_a_pod_in_shop("", "failurePolicy: Ignore"), None);
    }

    #[test]
    fn selectors_decide_as_far_as_the_labels_are_known() {
        let covers = |rest| covers_a_pod_in_shop("", rest).unwrap();
        assert_eq!(covers("objectSelector: {matchLabels: {app: db}}"), Some(false));
        assert_eq!(
            covers("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}"),
            Some(true)
        );
        assert_eq!(covers("namespaceSelector: {matchLabels: {team: a}}"), None);
        assert_eq!(
            covers("namespaceSelector: {matchLabels: {a: b, kubernetes.io/metadata.name: other}}"),
            Some(false)
        );
        assert_eq!(covers("matchConditions: [{expression: 'true'}]"), None);
    }
}
