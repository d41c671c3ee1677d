//! Finds the admission webhooks that must answer before a Pod can be created.

use crate::object::meta::{Labels, Meta};
use crate::object::selector::LabelSelector;
use crate::object::{List, Present, fields};

fields! {
    /// A MutatingWebhookConfiguration or a ValidatingWebhookConfiguration.
    pub struct WebhookConfigurationJson {
        pub metadata: Meta,
        pub webhooks: List<AdmissionWebhook>,
    }

    pub struct AdmissionWebhook {
        pub name: String,
        pub failure_policy: String,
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

impl WebhookConfigurationJson {
    /// Returns the webhooks that fail closed when a Pod is created. Failing closed is the default.
    pub fn fail_closed_webhooks(&self) -> Vec<AdmissionWebhook> {
        let fails_closed = |hook: &&AdmissionWebhook| {
            hook.failure_policy != "Ignore" && hook.rules.iter().any(WebhookRuleJson::matches_a_new_pod)
        };
        self.webhooks.iter().filter(fails_closed).cloned().collect()
    }
}

impl WebhookRuleJson {
    fn matches_a_new_pod(&self) -> bool {
        let lists = |list: &List<String>, wanted| list.has("*") || list.has(wanted);
        lists(&self.operations, "CREATE")
            && lists(&self.api_groups, "")
            && lists(&self.api_versions, "v1")
            && ["pods", "pods/*", "*/*"].into_iter().any(|resource| lists(&self.resources, resource))
            && self.scope != "Cluster"
    }
}

impl AdmissionWebhook {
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
        Some(registration.fail_closed_webhooks().first()?.covers(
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
