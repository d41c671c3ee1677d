//! Any other replicated workload with a volume that serves one node.

use super::subject::stall;
use super::{Rule, Runs, Subject};
use crate::model::failover::{Hold, VolumeWait};
use crate::model::workload::Strategy;
use crate::prevent::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "rwo-rolling",
    default: Level::Warn,
    runs: Runs::Everywhere,
    summary: "any other replicated workload with a single-node volume",
    explanation: "\
Node loss stalls it as described under `rwo-recreate`. Two further stalls need no outage. A rollout that
starts the new Pod before it stops the old one hangs when the new Pod lands on another node. And
replicas that share the claim start only on the node that has it.

It fires on a Deployment, ReplicaSet, ReplicationController, DeploymentConfig or Rollout that is not
pinned. Where the claim is not known the finding is uncertain, and never denies.",
    help: "ReadWriteMany storage cures every stall. Otherwise: release a dead node with \
           `outlive release` or `outlive fence`, or let the storage system do so; set maxSurge: 0 or Recreate, so that rollouts finish; \
           and give each replica its own claim with a StatefulSet.",
    check,
};

fn check(subject: &Subject) -> Option<Finding> {
    let Subject { workload, obstacles, .. } = subject;
    if !workload.kind.replaces_at_once() || workload.strategy == Strategy::Recreate || subject.is_pinned() {
        return None;
    }
    let stalls_rollouts = workload.strategy == Strategy::Rolling { new_before_old: true };
    let further = match (stalls_rollouts, subject.most_replicas() > 1) {
        (true, true) => "rollouts and other replicas",
        (true, false) => "rollouts",
        (false, true) => "other replicas",
        (false, false) => "",
    };
    let Some(mount) = obstacles.blocking_mount() else {
        // Without a grace period ReadWriteOncePod does not outlast a dead node, but it still keeps live Pods apart.
        let mount = obstacles.mounts.iter().find(|mount| mount.hold == Hold::Pod)?;
        if further.is_empty() {
            return None;
        }
        return Some(Finding::new(
            &mount.pointer,
            format!("{}, so {further} stall", stall(mount)),
            "Use ReadWriteMany",
        ));
    };
    let uncertain = mount.wait == VolumeWait::Unknown;
    let mut effect = stall(mount);
    if !uncertain && !further.is_empty() {
        effect += &format!("; {further} stall too");
    }
    let remedy =
        if further.is_empty() { "Use ReadWriteMany, or release dead nodes" } else { "Use ReadWriteMany" };
    Some(Finding {
        uncertain,
        cured_by_release: further.is_empty() && subject.is_freed_by_a_release(),
        ..Finding::new(&mount.pointer, effect, remedy)
    })
}
