//! The rule `statefulset-stuck` finds a StatefulSet, whose Pod is not replaced while the old one is Terminating.

use outlive_model::ObjectKind;
use outlive_model::failover::statefulset::{self, StatefulSetResponse};

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "statefulset-stuck",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a StatefulSet, whose Pod waits for its dead node",
    explanation: "\
A StatefulSet runs at most one Pod of each name. The Pod on a dead node stays Terminating, so the
StatefulSet creates no new one until the node is released or comes back. This happens with or
without a volume.

Do not set `terminationGracePeriodSeconds` to 0 to avoid this. In a network partition, two Pods of
the same name would then run.",
    help: "`outlive release` frees the Pod by hand, and `outlive fence` does it automatically. On \
           Longhorn, the setting node-down-pod-deletion-policy frees a Pod that has a Longhorn volume. Set \
           cluster.releasesDeadNodes: true in the policy only if another tool frees every Pod of a dead \
           node.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let workload = input.workload;
    if workload.kind != ObjectKind::StatefulSet {
        return None;
    }
    if statefulset::on_node_loss(workload.pod_spec()) == StatefulSetResponse::ReplacesUnconfirmed {
        if input.obstacles.is_free_to_move {
            return None;
        }
        let finding = Finding::new(
            workload.pod_field("terminationGracePeriodSeconds"),
            "with 0, a Pod on an unreachable node is replaced before it stops, so two copies can run",
            "Use a grace period, and release dead nodes",
        );
        return Some(Finding { goes_beyond_downtime: true, ..finding });
    }
    let has_other_replicas = input.fewest_replicas() > 1;
    let remedy = if let Some(remedy) = input.remedy_for_staying() {
        remedy.into()
    } else if input.is_pinned() && has_other_replicas {
        "It is also pinned. If the other replicas are enough, set outlive.dev/on-node-loss: accept".into()
    } else if input.is_pinned() {
        "It is also pinned to a node: replicate in the application".into()
    } else if !has_other_replicas && input.obstacles.possible_pod_deleter().is_none() {
        "Release dead nodes with `outlive release`, or replicate in the application".into()
    } else {
        input.way_to_free_it()
    };
    let effect = "a Pod on a dead node stays Terminating and is not replaced";
    Some(Finding {
        cured_by_release: input.is_freed_by_a_release(),
        cured_by_storage: input.is_freed_by_storage(),
        ..Finding::new("/kind", effect, remedy)
    })
}
