//! The rule `single-replica` finds a workload that has no other Pod to serve while its only Pod moves.

use outlive_model::ObjectKind;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "single-replica",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a workload with one replica, which is down when its node dies",
    explanation: "\
No Pod serves from the moment the node dies until the replacement is ready. Short tolerations make
that time shorter, but never zero.

If a HorizontalPodAutoscaler scales the workload, the rule counts its `minReplicas` instead of
`replicas`. For KEDA, it counts `minReplicaCount`.",
    help: "Run two or more replicas on different nodes, if the application allows it. Replicas cannot \
           share a single-node volume.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let kind = input.workload.kind;
    if !(kind.replaces_at_once() || kind == ObjectKind::StatefulSet) || input.fewest_replicas() != 1 {
        return None;
    }
    let is_scaled = input.autoscaler.is_some();
    let cause = if is_scaled { "its autoscaler may leave one replica" } else { "it has one replica" };
    let remedy = if let Some(remedy) = input.remedy_for_staying() {
        remedy
    } else if input.shares_a_single_node_volume() {
        "Run two with a claim each, if the application replicates"
    } else if input.is_pinned() {
        "Run two, on different nodes"
    } else if is_scaled {
        "Raise the autoscaler's minimum to 2"
    } else {
        "Run two, if the application allows"
    };
    let effect = format!("{cause}, so nothing serves until a dead node's Pod is replaced");
    Some(Finding::new("/spec/replicas", effect, remedy))
}
