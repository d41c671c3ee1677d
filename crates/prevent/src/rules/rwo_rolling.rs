//! The rule `rwo-rolling` finds a single-node volume in a replicated workload that does not use Recreate.

use outlive_model::failover::{VolumeLock, VolumeWait};
use outlive_model::workload::RolloutStrategy;

use super::input::volume_effect;
use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "rwo-rolling",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a single-node volume in a replicated workload that does not use Recreate",
    explanation: "\
When its node dies, the workload gets stuck as `rwo-recreate` describes. It can also get stuck in
two ways while every node is healthy:

- A rollout may start the new Pod before it stops the old one. If the new Pod lands on another node,
  the rollout hangs.
- Replicas that share the claim can start only on the node that has the volume.

The rule fires on a Deployment, ReplicaSet, ReplicationController, DeploymentConfig or Rollout that
is not pinned. If outlive does not know the claim, the finding is uncertain, and never denies.

Any tool can apply `maxSurge: 0` with `maxUnavailable: 1` to a running Deployment. The new Pod may
then start while the old one is still stopping on the same node. Recreate does not allow that.

If you want Recreate, note that server-side apply, Helm 4 and a plain patch refuse `type: Recreate`
on a running Deployment, because its default `rollingUpdate` is still set. Run this command first,
and then apply your file or chart:

```sh
kubectl patch deployment NAME -p '{\"spec\":{\"strategy\":{\"type\":\"Recreate\",\"rollingUpdate\":null}}}'
```",
    help: "Set maxSurge: 0 and maxUnavailable: 1, so that rollouts finish. Use a StatefulSet to give each \
           replica its own claim. Release a dead node with `outlive release` or `outlive fence`. On \
           Longhorn, the setting node-down-pod-deletion-policy also frees the Pod. ReadWriteMany storage \
           solves all of this, but is wrong for a single writer such as SQLite.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let RuleInput { workload, obstacles, .. } = input;
    if !workload.kind.replaces_at_once()
        || workload.strategy == RolloutStrategy::Recreate
        || input.is_pinned()
    {
        return None;
    }
    let stalls_rollouts = workload.strategy == RolloutStrategy::Rolling { new_before_old: true };
    let also_stalled = match (stalls_rollouts, input.most_replicas() > 1) {
        (true, true) => "rollouts and replicas",
        (true, false) => "rollouts",
        (false, true) => "other replicas",
        (false, false) => "",
    };
    let Some(mount) = obstacles.blocking_mount() else {
        // Without a grace period, a dead node's Pod frees a ReadWriteOncePod claim. Running Pods still cannot share
        // it.
        let mount = obstacles.mounts.iter().find(|mount| mount.lock == VolumeLock::Pod)?;
        if also_stalled.is_empty() {
            return None;
        }
        let finding = Finding::new(
            &mount.pointer,
            format!("{}, so {also_stalled} stall", volume_effect(mount)),
            remedy(input, stalls_rollouts),
        );
        return Some(Finding { goes_beyond_downtime: true, ..finding });
    };
    let uncertain = mount.wait == VolumeWait::Unknown;
    let mut effect = volume_effect(mount);
    if !uncertain && !also_stalled.is_empty() {
        effect += &format!("; {also_stalled} stall too");
    }
    Some(Finding {
        uncertain,
        goes_beyond_downtime: !also_stalled.is_empty(),
        cured_by_release: also_stalled.is_empty() && input.is_freed_by_a_release(),
        cured_by_storage: also_stalled.is_empty() && input.is_freed_by_storage(),
        ..Finding::new(&mount.pointer, effect, remedy(input, stalls_rollouts))
    })
}

fn remedy(input: &RuleInput, stalls_rollouts: bool) -> String {
    let setting_to_change = match input.obstacles.possible_pod_deleter() {
        Some(deleter) if !input.is_freed_by_storage() => Some(deleter.setting_name),
        _ => None,
    };
    if input.most_replicas() > 1 {
        match setting_to_change {
            Some(setting) => format!("Use a claim each, and {setting}"),
            None => "Give each replica its own claim".into(),
        }
    } else if stalls_rollouts {
        match setting_to_change {
            Some(setting) => format!("Set maxSurge: 0, maxUnavailable: 1, {setting}"),
            None => "Set maxSurge: 0, maxUnavailable: 1".into(),
        }
    } else {
        input.way_to_free_it()
    }
}
