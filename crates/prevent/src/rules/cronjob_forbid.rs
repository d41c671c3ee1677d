//! The rule `cronjob-forbid` finds a CronJob that never runs again after one of its Pods dies with its node.

use outlive_model::failover::job;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "cronjob-forbid",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a CronJob that stops running if a node dies during a run",
    explanation: "\
With `concurrencyPolicy: Forbid`, a CronJob skips its runs while one of its Jobs is active. A Job
cannot end while one of its Pods is Terminating. A Pod on a dead node stays Terminating until the
node comes back or is released. Neither `activeDeadlineSeconds` nor `backoffLimit: 0` changes this.",
    help: "If a new run may stop an old one, use concurrencyPolicy: Replace. Otherwise make sure that dead \
           nodes are released, by the fencer or with `outlive release`.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !job::stops_later_runs(&input.workload.job, input.workload.pod_spec()) {
        return None;
    }
    let finding = Finding::new(
        "/spec/concurrencyPolicy",
        "a node that dies during a run stops all later runs",
        "Use Replace, or release dead nodes",
    );
    Some(Finding { cured_by_release: input.is_freed_by_a_release(), ..finding })
}
