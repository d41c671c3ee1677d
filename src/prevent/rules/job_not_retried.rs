//! A Job that node loss fails or stalls.

use super::{Rule, Subject};
use crate::model::ObjectKind;
use crate::model::failover::Hold;
use crate::model::workload::Retry;
use crate::prevent::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "job-not-retried",
    default: Level::Note,
    summary: "a Job that node loss fails or stalls",
    explanation: "\
An evicted Pod uses up one of a Job's retries, so with `backoffLimit: 0` the Job fails. With
`podReplacementPolicy: Failed`, which any `podFailurePolicy` forces, the Job waits for the old Pod to end,
and a dead node never reports that. A single-node volume holds the new Pod back as it does a Deployment's.",
    help: "Allow a retry with backoffLimit. Where the Job must wait for its old Pod, or has a single-node \
           volume, release dead nodes with `outlive release`.",
    check,
};

fn check(subject: &Subject) -> Option<Finding> {
    let spec = match subject.workload.kind {
        ObjectKind::Job => "/spec",
        ObjectKind::CronJob => "/spec/jobTemplate/spec",
        _ => return None,
    };
    let (field, effect, remedy) = match subject.workload.retry {
        Retry::Fails { field } => {
            (field, "node loss uses up its only try, so the Job fails", "Allow at least one retry")
        }
        Retry::Waits { field } => (
            field,
            "it waits for the old Pod to end, which a dead node never reports",
            "Remove the field, or release dead nodes",
        ),
        Retry::Runs => {
            let mount = subject.held_mount().filter(|_| subject.pin.is_none())?;
            let finding = Finding::new(
                &mount.pointer,
                subject.stall(mount),
                "Use ReadWriteMany, or release dead nodes",
            );
            return Some(Finding { uncertain: mount.hold == Hold::Unknown, ..finding });
        }
    };
    Some(Finding::new(format!("{spec}/{field}"), effect, remedy))
}
