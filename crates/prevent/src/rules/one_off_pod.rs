//! The rule `one-off-pod` finds a Pod that runs once, and that nothing would run again.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "one-off-pod",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a run-once Pod without a controller",
    explanation: "\
A Pod whose `restartPolicy` is Never or OnFailure is lost with its node, like any other Pod without
a controller. Its work stays unfinished.

CI runners, Spark, Airflow and `kubectl debug node/…` create such Pods, and most of them handle the
loss themselves. So this rule only warns. It has the same built-in exemptions as `bare-pod`.",
    help: "Write a Job, which runs the Pod again on another node. If the tool that created the Pod retries \
           by itself, as CI runners do, exempt its user in the policy.",
    check,
};

fn check(RuleInput { workload, .. }: &RuleInput) -> Option<Finding> {
    if !workload.is_ownerless_pod() || !workload.pod_spec().runs_once() {
        return None;
    }
    Some(Finding::new(
        "/spec/restartPolicy",
        "it has no controller, so its work is not run again when its node dies",
        "Use a Job if the work must finish",
    ))
}
