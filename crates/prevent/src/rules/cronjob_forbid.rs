//! A CronJob that one dead Pod stops for good.

use outlive_model::failover::job;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "cronjob-forbid",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    summary: "a CronJob whose later runs all stop when a node dies during one",
    explanation: "\
With `concurrencyPolicy: Forbid`, a CronJob skips its runs while a Job of it is active. A Job cannot end
while one of its Pods is Terminating, and a dead node's Pod stays so until the node returns or is released.
Neither `activeDeadlineSeconds` nor `backoffLimit: 0` changes that.",
    help: "Use concurrencyPolicy: Replace where a late run may be cut short. Otherwise see that a dead node is \
           released, by the fencer or with outlive release.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    if !job::stops_later_runs(&subject.workload.job, subject.workload.pod_spec()) {
        return None;
    }
    let finding = Finding::new(
        "/spec/concurrencyPolicy",
        "a node that dies during a run stops all later runs",
        "Use Replace, or release dead nodes",
    );
    Some(Finding { cured_by_release: subject.is_freed_by_a_release(), ..finding })
}
