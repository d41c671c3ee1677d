//! The rule `job-not-retried` finds a Job that fails or gets stuck when its node dies.

use outlive_model::ObjectKind;
use outlive_model::failover::VolumeWait;
use outlive_model::failover::job::{self, JobResponse};

use super::input::volume_effect;
use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "job-not-retried",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a Job that fails or gets stuck when its node dies",
    explanation: "\
An evicted Pod uses one of the Job's retries. With `backoffLimit: 0` there is none, so the Job
fails.

With `podReplacementPolicy: Failed`, the Job waits for the old Pod to end, and a dead node never
reports that. A Job with a `podFailurePolicy` always has this setting.

A single-node volume blocks the Job's new Pod, in the same way as it blocks the new Pod of a
Deployment.",
    help: "Allow a retry with backoffLimit. If the Job must wait for its old Pod, or has a single-node \
           volume, release dead nodes with `outlive release`.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let workload = input.workload;
    let spec = match workload.kind {
        ObjectKind::Job => "/spec",
        ObjectKind::CronJob => "/spec/jobTemplate/spec",
        _ => return None,
    };
    match job::on_node_loss(&workload.job, workload.job.failed.saturating_add(1)) {
        JobResponse::Fails { field } if workload.job.failed > 0 => Some(Finding::new(
            format!("{spec}/{field}"),
            "node loss uses up its last try, so the Job fails",
            "Allow more retries",
        )),
        JobResponse::Fails { field } => Some(Finding::new(
            format!("{spec}/{field}"),
            "node loss uses up its only try, so the Job fails",
            "Allow at least one retry",
        )),
        JobResponse::Waits { field } => Some(Finding::new(
            format!("{spec}/{field}"),
            "it waits for the old Pod to end, which a dead node never reports",
            "Remove the field, or release dead nodes",
        )),
        JobResponse::Retries => stalled_by_a_volume(input),
    }
}

fn stalled_by_a_volume(input: &RuleInput) -> Option<Finding> {
    if input.is_pinned() {
        return None;
    }
    let mount = input.obstacles.blocking_mount()?;
    let finding = Finding::new(&mount.pointer, volume_effect(mount), "Release dead nodes");
    Some(Finding { uncertain: mount.wait == VolumeWait::Unknown, ..finding })
}
