//! A long-running Pod that nothing would recreate.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "bare-pod",
    default: Level::Deny,
    scope: RuleScope::Everywhere,
    summary: "a long-running Pod without a controller",
    explanation: "\
Kubernetes never moves a Pod. When its node dies the Pod is evicted, and only a controller makes a
new one. This rule fires on a Pod without a controller owner whose `restartPolicy` is Always or absent.

Mirror Pods never count. Helm hooks, Velero restores, `kubectl run -it` and `kubectl debug --copy-to`
are exempt, unless the policy sets `builtinExemptions: false`. `outlive fix` converts the file, and the
level `rewrite` converts the Pod as it is applied.",
    help: "A Deployment takes the Pod's labels and spec under spec.template, and a selector for those \
           labels. Work that runs once belongs in a Job. A policy can exempt the Pods of a user or a tool.",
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
