//! A Pod that could move, but waits the cluster's default first.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};
use crate::tuning::describe;

pub static RULE: Rule = Rule {
    id: "slow-eviction",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    summary: "a Pod that could move, but waits the cluster's default",
    explanation: "\
The API server lets every Pod stay 300 s on a node that is not ready or unreachable, on top of the time
that it takes to notice. This rule fires on a template that leaves this to the API server, is not pinned
to a node, and whose Pods have an owner kind that the policy lists. It does not fire where an early move
can do harm: see `host-path`, `host-device`, `unfenced-volume` and `second-writer`. Nor on a StatefulSet, or a
Pod with a single-node volume, whose grace period is 0.

As a note it is not shown for a namespace at `enforce`, whose new Pods the webhook tunes. In `kube-system`
it stays: there each replacement waits the default until `outlive tune` reaches it.

Its fix is the webhook's tuning, so setting it to `ignore`, or exempting a workload, turns the tuning
off. For clusters without the webhook, `outlive fix --rule slow-eviction` writes the same values.",
    help: "Label the namespace outlive.dev/mode=enforce, and its new Pods get the policy's tolerations; \
           outlive tune gives them to the running ones. Or write the not-ready and unreachable tolerations, with \
           tolerationSeconds, into the template.",
    check,
};

fn check(RuleInput { workload, obstacles, tuning, .. }: &RuleInput) -> Option<Finding> {
    let fix = tuning.decide(workload, obstacles, None).ok()?;
    let first = fix.first()?;
    let has_the_default = first.index.is_some() || first.taint.gets_default(&workload.pod_spec().tolerations);
    let effect = if has_the_default {
        format!("a Pod waits {} s on a dead node before it is replaced", tuning.cluster_default)
    } else {
        format!("an entry with a value never matches {}, so any blip evicts", first.taint.short_name())
    };
    let remedy = format!("Tolerate {}, as enforce mode does", describe(&fix));
    Some(Finding { fix, ..Finding::new(workload.pod_field("tolerations"), effect, remedy) })
}
