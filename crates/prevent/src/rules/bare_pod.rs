//! The rule `bare-pod` finds a long-running Pod that nothing would recreate.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "bare-pod",
    default: Level::Deny,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a long-running Pod without a controller",
    explanation: "\
Kubernetes never moves a Pod. When a node dies, its Pods are evicted, and only a controller creates
new ones. This rule fires on a Pod that has no controller, and whose `restartPolicy` is Always or is
not set.

The rule never fires on a mirror Pod. Helm hooks, Velero restores, and the Pods of `kubectl run -it`
and `kubectl debug --copy-to` are exempt, unless the policy sets `builtinExemptions: false`.
So is a Pod with `outlive.dev/on-node-loss: accept` on itself or on its Namespace, unless the policy
sets `annotationExemptions: false`.

`outlive fix` turns the Pod into a Deployment in its file. If the policy sets this rule to
`rewrite`, outlive does the same when the Pod is applied.",
    help: "Write a Deployment. Put the Pod's labels and spec under spec.template, and add a selector for \
           those labels. For work that runs once, write a Job. A policy can exempt the Pods of a user or a \
           tool.",
    check,
};

fn check(RuleInput { workload, .. }: &RuleInput) -> Option<Finding> {
    if !workload.is_ownerless_pod() || workload.pod_spec().runs_once() {
        return None;
    }
    Some(Finding::new(
        "/kind",
        "it has no controller, so nothing recreates it when its node dies",
        "Use a Deployment with replicas: 1, or exempt it with the annotation outlive.dev/ignore: bare-pod",
    ))
}
