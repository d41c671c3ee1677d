//! A ReadWriteOnce claim on a share, which nothing keeps to one node.

use outlive_model::ObjectKind;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "second-writer",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    summary: "a ReadWriteOnce claim on a share that a second node can mount",
    explanation: "\
Kubernetes keeps a ReadWriteOnce volume on one node by attaching it, and nothing attaches NFS, SMB or the
volume of a CSIDriver with `attachRequired: false`. When a node dies, the replacement therefore starts by itself.
When the node is only cut off, or its kubelet has stopped, the old Pod still runs, and both Pods write. The file
system survives that, but a database such as SQLite may not.

This rule fires on a movable workload that writes to such a claim, and on a ReadWriteOnce claim whose volume also
has a mode for many nodes. A disk gets `unfenced-volume` instead. A StatefulSet does not count, because it waits
for its old Pod.

Pods that write to such a claim are never tuned, so that they sit out a restart of the kubelet.",
    help: "Use a ReadWriteOncePod claim and keep a grace period: the scheduler then places no second Pod until the first \
           has ended or its node is released. Where two writers do no harm, use a ReadWriteMany claim, and its Pods \
           are tuned.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    if !subject.moves() || subject.workload.kind == ObjectKind::StatefulSet {
        return None;
    }
    let mount = subject.obstacles.unguarded_share()?;
    let remedy = if subject.workload.pod_spec().vanishes_on_eviction() {
        "Use ReadWriteOncePod and a grace period"
    } else {
        "Use ReadWriteOncePod, or ReadWriteMany if that does no harm"
    };
    let effect = format!("a second Pod can write to {} while a silent node still does", mount.label);
    Some(Finding::new(&mount.pointer, effect, remedy))
}
