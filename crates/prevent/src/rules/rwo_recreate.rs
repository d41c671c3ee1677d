//! The rule `rwo-recreate` finds the Recreate strategy with a single-node volume.

use outlive_model::failover::{VolumeLock, VolumeWait};
use outlive_model::workload::RolloutStrategy;

use super::input::volume_effect;
use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "rwo-recreate",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "the Recreate strategy with a single-node volume",
    explanation: "\
The evicted Pod stays Terminating, because its dead node cannot confirm that the Pod has stopped.
The volume stays attached to that node. The replacement waits with a Multi-Attach error until the
node is released or comes back. With ReadWriteOncePod, the replacement is not even scheduled.

Another strategy does not help. It gets stuck in the same way, and in rollouts too.

If outlive does not know the claim, the finding is uncertain, and never denies.",
    help: "`outlive release` frees the Pod by hand, and `outlive fence` does it automatically. On \
           Longhorn, the setting node-down-pod-deletion-policy also frees the Pod. ReadWriteMany storage \
           ends the wait too, but is wrong for a single writer such as SQLite. Keep Recreate: the cause is \
           the volume, not the strategy.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if input.workload.strategy != RolloutStrategy::Recreate {
        return None;
    }
    let mount = input.obstacles.blocking_mount()?;
    let remedy = match (&input.obstacles.pin, input.remedy_for_staying()) {
        (Some(_), Some(remedy)) => remedy.into(),
        (Some(pin), None) if pin.is_by_storage() => "Use networked storage, and release dead nodes".into(),
        (Some(_), None) => "Unpin it, and release dead nodes".into(),
        (None, _) => input.way_to_free_it(),
    };
    let mode = if mount.lock == VolumeLock::Node { "ReadWriteOnce " } else { "" };
    Some(Finding {
        uncertain: mount.wait == VolumeWait::Unknown,
        cured_by_release: input.is_freed_by_a_release(),
        cured_by_storage: input.is_freed_by_storage(),
        ..Finding::new("/spec/strategy/type", format!("{mode}{}", volume_effect(mount)), remedy)
    })
}
