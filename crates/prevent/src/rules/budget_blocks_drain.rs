//! The rule `budget-blocks-drain` finds a workload whose PodDisruptionBudget never allows an eviction.

use outlive_model::ObjectKind;
use outlive_model::text::quoted;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "budget-blocks-drain",
    default: Level::Note,
    scope: RuleScope::InCheckAndScan,
    is_about_downtime: false,
    summary: "a PodDisruptionBudget that allows no disruption even when all its Pods are ready",
    explanation: "\
With such a PodDisruptionBudget, `kubectl drain` waits for ever, and so does an upgrade that drains
nodes. The PodDisruptionBudget does not help when a node dies, because the eviction from a dead node
ignores it.

outlive reports the finding on each workload that the PodDisruptionBudget selects. If a
HorizontalPodAutoscaler scales the workload, the rule counts its `minReplicas`.

For `maxUnavailable`, or for a percentage, Kubernetes asks the Pods' owner how many Pods it wants. A Job
cannot answer, and neither can an operator's object that has no `scale` subresource. Such a
PodDisruptionBudget allows nothing. Give it a whole number in `minAvailable` instead.",
    help: "Set maxUnavailable: 1 in the PodDisruptionBudget, or run one replica more than it requires. \
           For a Job, use a whole number in minAvailable.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    cannot_be_counted(input).or_else(|| requires_every_pod(input))
}

fn cannot_be_counted(input: &RuleInput) -> Option<Finding> {
    let workload = input.workload;
    // A drain leaves a DaemonSet's Pods alone.
    if workload.kind == ObjectKind::DaemonSet {
        return None;
    }
    // Only a budget's status shows whether an operator's object has a scale, or whether another owner lacks one.
    let has_no_scale = matches!(workload.kind, ObjectKind::Job | ObjectKind::CronJob);
    let mut budgets = input.facts.budgets_of(&workload.meta.namespace, workload.pod_labels());
    let budget =
        budgets.find(|budget| budget.needs_a_scale() && (has_no_scale || budget.sync_failure().is_some()))?;
    Some(Finding::new(
        "/spec",
        format!(
            "PodDisruptionBudget {} selects Pods whose owner has no scale, so it allows no eviction, and a drain \
             waits for them",
            quoted(&budget.metadata.name)
        ),
        "Give it a whole number in minAvailable, not maxUnavailable or a percentage",
    ))
}

fn requires_every_pod(input: &RuleInput) -> Option<Finding> {
    let workload = input.workload;
    // A drain leaves a DaemonSet's Pods alone, and an operator manages its own PodDisruptionBudgets.
    let is_replicated = workload.kind.replaces_at_once() || workload.kind == ObjectKind::StatefulSet;
    if !is_replicated || workload.replicas == 0 {
        return None;
    }
    let budget = input.facts.budgets_of(&workload.meta.namespace, workload.pod_labels()).find(|budget| {
        let expected = budget.status.expected_pods.max(input.fewest_replicas());
        budget.required_ready_pods(expected) >= expected
    })?;
    Some(Finding::new(
        "/spec/replicas",
        format!(
            "PodDisruptionBudget {} allows no eviction, so a drain never ends",
            quoted(&budget.metadata.name)
        ),
        "Set maxUnavailable: 1, or add a replica",
    ))
}
