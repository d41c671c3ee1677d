//! The rule `unspread-replicas` finds replicas that may all run on one node.

use outlive_model::ObjectKind;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "unspread-replicas",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "several replicas that may share one node",
    explanation: "\
By itself, the scheduler has only a weak preference for spreading replicas. A node with more free
capacity can easily get all of them.

A workload passes if it has a topology spread constraint or a Pod anti-affinity whose selector
matches the template's own labels. The anti-affinity may be required or preferred. A workload with a
host port passes too.

Replicas that are pinned, or that share a single-node volume, cannot be spread. Other rules report
them.

With `spreadReplicas: true` in the policy, the webhook gives new Pods a preference for separate nodes.
The note stays, because Pods that run already may share a node. `outlive doctor` finds those.",
    help: "Add a topologySpreadConstraints entry with topologyKey: kubernetes.io/hostname, maxSkew: 1 and \
           a labelSelector for the template's labels. With whenUnsatisfiable: ScheduleAnyway, the \
           constraint never blocks a replacement.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !could_be_spread(input) {
        return None;
    }
    let workload = input.workload;
    let spread = &workload.pod_spec().topology_spread_constraints;
    let anti = &workload.pod_spec().affinity.pod_anti_affinity;
    let mut terms = anti.required.iter().chain(anti.preferred.iter().map(|each| &each.pod_affinity_term));
    if spread.iter().any(|each| input.selects_own_pods(&each.label_selector))
        || terms.any(|term| input.repels_own_pods(term))
    {
        return None;
    }
    let mismatch = |field| {
        let effect = "it does not select these Pods, so every replica may die with one node";
        Some(Finding::new(workload.pod_field(field), effect, "Select the template's own labels"))
    };
    if !spread.is_empty() {
        return mismatch("topologySpreadConstraints");
    }
    if !anti.required.is_empty() || !anti.preferred.is_empty() {
        return mismatch("affinity/podAntiAffinity");
    }
    Some(Finding::new(
        "/spec/replicas",
        "the replicas may share a node, so they may all die with it",
        "Add a topology spread constraint on the hostname",
    ))
}

/// Returns false for replicas with a host port, because the port spreads them already.
fn could_be_spread(input: &RuleInput) -> bool {
    let workload = input.workload;
    let has_replicas = workload.kind.replaces_at_once() || workload.kind == ObjectKind::StatefulSet;
    let all_on_one_node = input.obstacles.pin.as_ref().is_some_and(|pin| !pin.per_replica);
    has_replicas
        && input.most_replicas() >= 2
        && !all_on_one_node
        && !input.shares_a_single_node_volume()
        && workload.pod_spec().host_ports().next().is_none()
}
