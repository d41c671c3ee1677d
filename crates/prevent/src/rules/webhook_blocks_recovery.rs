//! The rule `webhook-blocks-recovery` finds the workload of a webhook that a Pod must pass to move to another node.

use outlive_model::ObjectKind;
use outlive_model::facts::{AdmissionWebhook, ApiRequest};
use outlive_model::object::selector::LabelSelector;
use outlive_model::text::{clip, quoted};

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "webhook-blocks-recovery",
    default: Level::Warn,
    scope: RuleScope::InCheckAndScan,
    is_about_downtime: false,
    summary: "a fail-closed webhook that a recovery must pass, and that covers its own Pods or can run on a single node",
    explanation: "\
While a fail-closed webhook has no Ready Pod, the API server refuses every request that the webhook
covers. A recovery needs several kinds of request.

A webhook on the creation of Pods refuses replacements. Each ReplicaSet then waits twice as long
after each refusal, which adds to the delay. A webhook on `pods/binding` keeps replacements from
getting a node. A webhook on the deletion of Pods refuses their eviction, and Kubernetes does not try
that again. If such a webhook covers its own Pods, it never comes back by itself.

A webhook on updates of Nodes refuses the dead node's taint, so nothing is evicted, and it refuses a
release too. A webhook on Leases stops the controller manager. It can do so even with
`failurePolicy: Ignore`, if its timeout is 5 seconds or more. A webhook on `pods/eviction` makes
`kubectl drain` fail. These three kinds are reported only if one node can run all the webhook's Pods.

outlive reports the finding on the workload that the webhook's Service selects. It counts the Pods
as spread only if they have a required anti-affinity, a `DoNotSchedule` constraint or a host port.

The finding is uncertain if outlive cannot tell whether the webhook covers its own Pods, the Nodes
or the control plane's Leases. That happens when the answer depends on a match condition, or on
labels that outlive does not know.",
    help: "Exclude the webhook's own namespace with a namespaceSelector on kubernetes.io/metadata.name, \
           and run two replicas with a required anti-affinity on the hostname. Or set failurePolicy: \
           Ignore, with a timeout of a few seconds.",
    check,
};

/// The request whose refusal does the most harm comes first.
const REQUESTS: [ApiRequest; 7] = [
    ApiRequest::NodeUpdate,
    ApiRequest::NodeStatusUpdate,
    ApiRequest::LeaseRenewal,
    ApiRequest::PodCreation,
    ApiRequest::PodDeletion,
    ApiRequest::PodBinding,
    ApiRequest::PodEviction,
];
/// A message has this many characters for the webhook's name and its selectors together.
const ROOM_FOR_NAMES: usize = 76;
const SHORTEST_SELECTORS: usize = 16;

fn check(input: &RuleInput) -> Option<Finding> {
    let RuleInput { workload, facts, .. } = input;
    if workload.replicas <= 0 {
        return None;
    }
    let is_own = |webhook: &&AdmissionWebhook| {
        facts.is_backend_of(webhook, &workload.meta.namespace, workload.pod_labels())
    };
    let mut findings = Vec::new();
    for request in REQUESTS {
        let own_webhooks = facts.webhooks_on(request).filter(is_own);
        findings.extend(own_webhooks.filter_map(|webhook| check_webhook(input, webhook, request)));
    }
    // A certain finding comes before an uncertain one.
    findings.into_iter().min_by_key(|finding| finding.uncertain)
}

fn check_webhook(input: &RuleInput, webhook: &AdmissionWebhook, request: ApiRequest) -> Option<Finding> {
    let RuleInput { workload, facts, .. } = input;
    let namespace = &workload.meta.namespace;
    let covers_itself = match request {
        ApiRequest::PodCreation | ApiRequest::PodDeletion => {
            facts.webhook_covers(webhook, namespace, workload.pod_labels())
        }
        ApiRequest::PodBinding => facts.webhook_covers_binding(webhook, namespace),
        ApiRequest::NodeUpdate
        | ApiRequest::NodeStatusUpdate
        | ApiRequest::LeaseRenewal
        | ApiRequest::PodEviction => Some(false),
    };
    if covers_itself != Some(true) && fits_on_one_node(input) {
        return on_one_node(input, webhook, request);
    }
    let verb = match covers_itself {
        Some(false) => return None,
        Some(true) => "covers",
        None => "may cover",
    };
    let name = quoted(&webhook.name);
    let effect = format!("webhook {name} {verb} its own Pods, so it never comes back if all are down");
    let finding = Finding::new("/metadata/namespace", effect, "Leave this namespace out of the webhook");
    Some(Finding { uncertain: covers_itself.is_none(), ..finding })
}

/// Says what is refused after the loss of the one node that runs the webhook.
fn on_one_node(input: &RuleInput, webhook: &AdmissionWebhook, request: ApiRequest) -> Option<Finding> {
    let (refused, is_refused) = match request {
        ApiRequest::NodeUpdate | ApiRequest::NodeStatusUpdate => {
            let covers_all = webhook.object_selector.is_empty() && webhook.match_conditions.is_empty();
            ("taints on Nodes", covers_all.then_some(true))
        }
        ApiRequest::LeaseRenewal => ("Lease renewals", input.facts.webhook_blocks_leases(webhook)),
        ApiRequest::PodCreation => ("new Pods", Some(true)),
        ApiRequest::PodDeletion => ("Pod deletions", Some(true)),
        ApiRequest::PodBinding => ("Pod bindings", Some(true)),
        ApiRequest::PodEviction => ("drains", Some(webhook.fails_closed())),
    };
    if is_refused == Some(false) {
        return None;
    }
    let name = quoted(&webhook.name);
    let room = ROOM_FOR_NAMES.saturating_sub(name.chars().count()).max(SHORTEST_SELECTORS);
    let scope = clip(&selectors(webhook, request), room);
    let effect = format!("one node can run every Pod of webhook {name}. Its loss blocks {refused}{scope}");
    let finding = Finding::new("/spec/replicas", effect, "Require two replicas on different nodes");
    Some(Finding { uncertain: is_refused.is_none(), ..finding })
}

/// Returns words such as ` in namespaces team=a, labelled app=web`, or nothing for a webhook that covers everything.
fn selectors(webhook: &AdmissionWebhook, request: ApiRequest) -> String {
    let mut parts = Vec::new();
    if !webhook.object_selector.is_empty() {
        parts.push(format!(" labelled {}", as_kubectl_takes_it(&webhook.object_selector)));
    }
    if !webhook.namespace_selector.is_empty() && !request.is_about_a_node() {
        let selector = as_kubectl_takes_it(&webhook.namespace_selector);
        parts
            .push(format!(" in namespaces with {}", selector.replace("kubernetes.io/metadata.name", "name")));
    }
    if !webhook.match_conditions.is_empty() {
        parts.push(" under its matchConditions".into());
    }
    parts.concat()
}

fn as_kubectl_takes_it(selector: &LabelSelector) -> String {
    let mut terms: Vec<_> =
        selector.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    for requirement in selector.match_expressions.iter() {
        let key = &requirement.key;
        terms.push(match requirement.operator.as_str() {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({})", operator.to_lowercase(), requirement.values.join(",")),
        });
    }
    terms.join(",")
}

fn fits_on_one_node(input: &RuleInput) -> bool {
    if input.workload.kind == ObjectKind::DaemonSet {
        return false;
    }
    let pod = input.workload.pod_spec();
    let is_spread = pod.host_ports().next().is_some()
        || pod.affinity.pod_anti_affinity.required.iter().any(|term| input.repels_own_pods(term))
        || pod.topology_spread_constraints.iter().any(|spread| {
            spread.when_unsatisfiable != "ScheduleAnyway" && input.selects_own_pods(&spread.label_selector)
        });
    input.fewest_replicas() < 2 || !is_spread
}
