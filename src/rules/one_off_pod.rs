//! A run-once Pod that nothing would run again.

use super::{Rule, Subject};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "one-off-pod",
    default: Level::Warn,
    help: "Write a Job, which runs the Pod again on another node. Where the Pod's maker retries by itself, \
           as CI runners do, exempt that user in the policy.",
    check,
};

fn check(Subject { workload, .. }: &Subject) -> Option<Finding> {
    (workload.is_ownerless_pod() && workload.pod().runs_once()).then(|| {
        Finding::new(
            "/spec/restartPolicy",
            "it has no controller, so its work is not run again when its node dies",
            "Use a Job if the work must finish",
        )
    })
}
