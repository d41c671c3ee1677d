//! A workload whose budget never lets a Pod go.

use outlive_model::ObjectKind;
use outlive_model::text::quoted;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "budget-blocks-drain",
    default: Level::Note,
    scope: RuleScope::InCheckAndScan,
    summary: "a PodDisruptionBudget that allows no disruption even when all its Pods are ready",
    explanation: "\
`kubectl drain` then waits for ever, and so does an upgrade that drains. The budget gains nothing when a
node dies, because taint eviction ignores it. The finding stands on each workload that the budget selects.
Where a HorizontalPodAutoscaler scales the workload, its `minReplicas` counts.",
    help: "Write the budget as maxUnavailable: 1, or run one replica more than it keeps.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    let workload = subject.workload;
    // A drain leaves a DaemonSet's Pods alone, and an operator manages its own PodDisruptionBudgets.
    let is_replicated = workload.kind.replaces_at_once() || workload.kind == ObjectKind::StatefulSet;
    if !is_replicated || workload.replicas == 0 {
        return None;
    }
    let budget =
        subject.facts.budgets_of(&workload.meta.namespace, workload.pod_labels()).find(|budget| {
            let expected = budget.status.expected_pods.max(subject.fewest_replicas());
            budget.required_ready_pods(expected) >= expected
        })?;
    Some(Finding::new(
        "/spec/replicas",
        format!("budget {} lets none of its Pods go, so a drain never ends", quoted(&budget.metadata.name)),
        "Set maxUnavailable: 1, or add a replica",
    ))
}
