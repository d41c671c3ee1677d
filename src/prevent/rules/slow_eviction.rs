//! A Pod that could move, but waits the cluster's default first.

use super::{Rule, Subject};
use crate::model::failover::Hold;
use crate::prevent::finding::{Finding, Level};
use crate::prevent::tuning::{Change, describe};

pub static RULE: Rule = Rule {
    id: "slow-eviction",
    default: Level::Note,
    summary: "a Pod that could move, but waits the cluster's default",
    explanation: "\
The API server lets every Pod stay 300 s on a node that is not ready or unreachable, on top of the time
that it takes to notice. This rule fires on a template that leaves this to the API server, is not pinned
to a node, and whose Pods have an owner kind that the policy lists. It does not fire where an early move
can do harm: see `host-path`, `host-device` and `unfenced-volume`. Nor on a StatefulSet, or a Pod with a
single-node volume, whose grace period is 0.

Its fix is the webhook's tuning, so setting it to `ignore`, or exempting a workload, turns the tuning
off. For clusters without the webhook, `outlive fix --rule slow-eviction` writes the same values.",
    help: "Label the namespace outlive.dev/mode=enforce, and its new Pods get the policy's tolerations. \
           Or write the not-ready and unreachable tolerations, with tolerationSeconds, into the template.",
    check,
};

/// The edits that mend it. The webhook asks this for every Pod, and has no use for the finding's words.
pub fn fix(subject: &Subject) -> Vec<Change> {
    let Subject { workload, tuning, .. } = subject;
    let pinned = subject.pin.as_ref().is_some_and(|pin| pin.certain);
    if !tuning.covers(workload) || pinned || moving_can_lose_data(subject) {
        return Vec::new();
    }
    tuning.changes(workload, subject.source_workload)
}

/// Such a Pod had better sit out a reboot, or a partition, where it is.
fn moving_can_lose_data(subject: &Subject) -> bool {
    // Without a grace period, nothing waits for the old Pod to have stopped.
    let must_be_alone = subject.workload.pod_owner_kind() == Some("StatefulSet")
        || subject.mounts.iter().any(|mount| mount.exclusive);
    !subject.host_ties.is_empty()
        || (must_be_alone && subject.workload.pod().vanishes_on_eviction())
        || subject.mounts.iter().any(|mount| mount.hold == Hold::Unfenced || mount.may_become_unsafe)
}

fn check(subject: &Subject) -> Option<Finding> {
    let (Subject { workload, tuning, .. }, fix) = (subject, fix(subject));
    let list = &workload.pod().tolerations;
    let first = fix.first()?;
    let effect = match first.index.is_some() || first.taint.gets_default(list) {
        true => format!("a Pod waits {} s on a dead node before it is replaced", tuning.cluster_default),
        false => {
            format!("an entry with a value never matches {}, so any blip evicts", first.taint.short_name())
        }
    };
    let remedy = format!("Tolerate {}, as enforce mode does", describe(&fix));
    Some(Finding { fix, ..Finding::new(workload.pod_field("tolerations"), effect, remedy) })
}
