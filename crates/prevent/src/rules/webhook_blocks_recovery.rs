//! The rule `webhook-blocks-recovery` finds the workload of a webhook that every replacement Pod must pass.

use outlive_model::ObjectKind;
use outlive_model::text::quoted;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "webhook-blocks-recovery",
    default: Level::Warn,
    scope: RuleScope::InCheckAndScan,
    summary: "a fail-closed webhook on Pod creation that covers its own Pods, or that can run on a single node",
    explanation: "\
While such a webhook has no Ready Pod, the API server refuses every new Pod that the webhook covers,
including every replacement. Each ReplicaSet then waits twice as long after each refusal, which adds
to the delay. If the webhook covers its own Pods, the API server refuses their replacements too, and
the webhook never comes back by itself.

outlive reports the finding on the workload that the webhook's Service selects. It counts the Pods
as spread only if they have a required anti-affinity, a `DoNotSchedule` constraint or a host port.

The finding is uncertain if outlive cannot tell whether the webhook covers its own Pods. That
happens when the answer depends on a match condition, or on the labels of a namespace that outlive
does not know.",
    help: "Exclude the webhook's own namespace with a namespaceSelector on kubernetes.io/metadata.name, \
           and run two replicas with a required anti-affinity on the hostname. Or set failurePolicy: \
           Ignore.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let RuleInput { workload, facts, .. } = input;
    if workload.replicas <= 0 {
        return None;
    }
    let namespace = &workload.meta.namespace;
    let labels = workload.pod_labels();
    let own_webhooks =
        facts.fail_closed_webhooks().filter(|webhook| facts.is_backend_of(webhook, namespace, labels));
    let findings = own_webhooks.filter_map(|webhook| {
        let name = quoted(&webhook.name);
        let covers_itself = facts.webhook_covers(webhook, namespace, labels);
        if covers_itself != Some(true) && fits_on_one_node(input) {
            let effect =
                format!("one node can run every Pod of webhook {name}, and without it no Pod is replaced");
            return Some(Finding::new("/spec/replicas", effect, "Require two replicas on different nodes"));
        }
        let verb = match covers_itself {
            Some(false) => return None,
            Some(true) => "covers",
            None => "may cover",
        };
        let effect = format!("webhook {name} {verb} its own Pods, so it never comes back if all are down");
        let finding = Finding::new("/metadata/namespace", effect, "Leave this namespace out of the webhook");
        Some(Finding { uncertain: covers_itself.is_none(), ..finding })
    });
    // A certain finding comes before an uncertain one.
    findings.min_by_key(|finding| finding.uncertain)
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
