//! The rule `slow-eviction` finds a Pod that could move, but first waits for the cluster's default time.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};
use crate::tuning::describe;

pub static RULE: Rule = Rule {
    id: "slow-eviction",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a Pod that could move, but first waits for the cluster's default time",
    explanation: "\
By default, the API server lets every Pod stay for 300 s on a node that is not ready or unreachable.
That time starts only when Kubernetes has noticed that the node is down.

This rule fires on a template that keeps this default, if the template is not pinned and the
policy's `ownerKinds` lists the owner of its Pods.

It does not fire where an early move can do harm: see `host-path`, `host-device`, `unfenced-volume`
and `second-writer`. It also does not fire if the grace period is 0, and the workload is a
StatefulSet or has a single-node volume.

At the level `note`, reports leave the finding out for a namespace at `enforce`, because the webhook
tunes its new Pods. They still show it for `kube-system`. There, each replacement Pod has the
default until `outlive tune` changes it.

The webhook's tuning is the fix for this rule. So if you set the rule to `ignore`, or exempt a
workload from it, you also turn the tuning off. For a cluster without the webhook,
`outlive fix --rule slow-eviction` writes the same tolerations into your files.",
    help: "Label the namespace outlive.dev/mode=enforce, so that its new Pods get the policy's \
           tolerations. Then run `outlive tune` for the Pods that already run. Or add the not-ready and \
           unreachable tolerations, with tolerationSeconds, to the template.",
    check,
};

fn check(RuleInput { workload, obstacles, tuning, .. }: &RuleInput) -> Option<Finding> {
    let fix = tuning.decide(workload, obstacles, None).ok()?;
    let first = fix.first()?;
    let has_the_default = first.index.is_some() || first.taint.gets_default(&workload.pod_spec().tolerations);
    let effect = if has_the_default {
        format!("a Pod waits {} s on a dead node before it is replaced", tuning.cluster_default)
    } else {
        format!(
            "a toleration with a value never matches {}, so Pods are evicted at once",
            first.taint.short_name()
        )
    };
    let remedy = format!("Tolerate {}, as enforce mode does", describe(&fix));
    Some(Finding { fix, ..Finding::new(workload.pod_field("tolerations"), effect, remedy) })
}
