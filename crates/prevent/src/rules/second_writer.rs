//! The rule `second-writer` finds a ReadWriteOnce claim on a file share, which nothing limits to one node.

use outlive_model::ObjectKind;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "second-writer",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: false,
    summary: "a ReadWriteOnce claim on a file share that a second node can mount",
    explanation: "\
Kubernetes limits a ReadWriteOnce volume to one node by attaching it. It does not attach NFS, SMB,
or the volume of a CSIDriver with `attachRequired: false`. So when a node dies, the replacement
starts by itself.

But the node may only have lost its network, or its kubelet may have stopped. Then the old Pod still
runs, and both Pods write. The file system survives that, but a database such as SQLite may not.

This rule fires on a workload that can move and that writes to such a claim. It also fires on a
ReadWriteOnce claim whose volume has an access mode for many nodes as well. For a disk,
`unfenced-volume` fires instead. The rule does not fire on a StatefulSet, because a StatefulSet
waits for its old Pod.

outlive does not tune a Pod that writes to such a claim, so that the Pod is not replaced while its
kubelet restarts.",
    help: "Use a ReadWriteOncePod claim, and keep a grace period. The scheduler then places no second Pod \
           until the first has ended or its node is released. If two writers do no harm, use a \
           ReadWriteMany claim, or the annotation outlive.dev/on-node-loss: move. outlive then tunes the \
           Pods.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !input.moves() || input.workload.kind == ObjectKind::StatefulSet {
        return None;
    }
    let mount = input.obstacles.unguarded_share()?;
    let remedy = if input.workload.pod_spec().vanishes_on_eviction() {
        "Use ReadWriteOncePod and a grace period"
    } else {
        "Use ReadWriteOncePod, or ReadWriteMany if that does no harm"
    };
    let effect = format!("a second Pod can write to {} while the old Pod still does", mount.label);
    Some(Finding::new(&mount.pointer, effect, remedy))
}
