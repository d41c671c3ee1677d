//! A template that tolerates a dead node for ever.

use outlive_model::failover::{Eviction, NodeLossTaint};

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "never-evicted",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    summary: "a template that tolerates a dead node for ever",
    explanation: "\
For each taint, the first toleration that matches decides. If it has no `tolerationSeconds`, as with the
wildcard `operator: Exists`, the Pod is never evicted: it shows Running on a machine that is off, keeps
its volumes, and is not replaced. Entries further down do not help. DaemonSets never count.",
    help: "Tolerate other taints by their keys, and give the entries for node.kubernetes.io/not-ready and \
           node.kubernetes.io/unreachable the effect NoExecute and tolerationSeconds. Do not keep a wildcard, \
           even further down: it lets the scheduler put the replacement on the dead node again.",
    check,
};

fn check(RuleInput { workload, .. }: &RuleInput) -> Option<Finding> {
    if !workload.should_move() {
        return None;
    }
    for taint in [NodeLossTaint::Unreachable, NodeLossTaint::NotReady] {
        let Eviction::Never { entry } = taint.eviction(workload.pod_spec()) else { continue };
        let toleration = &workload.pod_spec().tolerations[entry];
        let remedy = if toleration.key.is_empty() {
            "Replace the wildcard with the keys that it needs"
        } else if toleration.effect.is_empty() {
            "Give it effect: NoExecute and tolerationSeconds"
        } else {
            "Give it tolerationSeconds"
        };
        return Some(Finding::new(
            workload.pod_field(format_args!("tolerations/{entry}")),
            format!(
                "it tolerates {} for ever, so a Pod on such a node is never replaced",
                taint.short_name()
            ),
            remedy,
        ));
    }
    None
}
