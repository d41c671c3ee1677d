//! The rule `recreate-rollout` finds the Recreate strategy, with which a rollout during an outage stops every Pod.

use outlive_model::ObjectKind;
use outlive_model::workload::RolloutStrategy;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "recreate-rollout",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "the Recreate strategy without a single-node volume",
    explanation: "\
When the node dies, the Deployment's Pod is replaced, but the old Pod stays Terminating. A Recreate
rollout starts no Pod until every old Pod has ended. So a rollout during the outage stops the
healthy replacement, and starts nothing.

In `enforce` mode the webhook denies that rollout: see `rollout-would-hang`. If the Deployment has a
single-node volume, `rwo-recreate` fires instead of this rule.",
    help: "If the new Pod may start while the old one is still stopping, use the default strategy with \
           maxSurge: 0 and maxUnavailable: 1. Otherwise keep Recreate, and release a dead node before you \
           start a rollout.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let workload = input.workload;
    if workload.kind != ObjectKind::Deployment
        || workload.strategy != RolloutStrategy::Recreate
        || workload.pod_spec().vanishes_on_eviction()
        || input.obstacles.blocking_mount().is_some()
        || input.is_pinned()
    {
        return None;
    }
    Some(Finding::new(
        "/spec/strategy/type",
        "a rollout while a node is dead waits for its old Pod, and leaves none running",
        "Roll with maxSurge: 0, or release the node first",
    ))
}
