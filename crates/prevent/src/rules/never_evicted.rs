//! The rule `never-evicted` finds a template that tolerates a dead node for ever.

use outlive_model::failover::{Eviction, NodeLossTaint};

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "never-evicted",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a template that tolerates a dead node for ever",
    explanation: "\
For each taint, the first toleration that matches decides. If that toleration has no
`tolerationSeconds`, the Pod is never evicted. The wildcard `operator: Exists` is such a toleration.
Tolerations further down the list do not help.

The Pod then shows Running on a machine that is off. It keeps its volumes, and it is not replaced.
The rule never fires on a DaemonSet.",
    help: "Tolerate other taints by their keys. Give the tolerations for node.kubernetes.io/not-ready and \
           node.kubernetes.io/unreachable the effect NoExecute, and tolerationSeconds. Do not keep a \
           wildcard, even further down the list. It lets the scheduler put the replacement on the dead \
           node again.",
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
